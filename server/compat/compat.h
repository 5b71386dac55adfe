#pragma once

// Serving other programs' viewers. Each works on threads of its own until it is stopped.

#include <memory>
#include <optional>

#include "server/address.h"
#include "server/feature.h"

namespace halfturn::server {

struct CompatOptions {
  std::optional<Address> recastx;  ///< Where RECASTX's GUI is served.
  bool recastx_control = false;    ///< Whether it may change the settings.
  /// A RECAST3D viewer's port for requests. It publishes on the next one.
  std::optional<Address> recast3d;
};

/// Listens at once, and throws `kUnavailable` where it cannot.
std::unique_ptr<Feature> make_recastx_server(Engine& engine, Address const& address, bool control);

/// Goes on trying to reach the viewer, which may come and go.
std::unique_ptr<Feature> make_recast3d_server(Engine& engine, Address const& viewer);

}  // namespace halfturn::server
