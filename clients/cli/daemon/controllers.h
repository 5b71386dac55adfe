#pragma once

#include <functional>
#include <string>

#include "clients/cpp/connection.h"
#include "pipeline/sim/microscope.h"

namespace halfturn::cli {

/// An example of a controller, which closes the loop. It watches for a pore to drain, centres it,
/// zooms in for a few half-turns, goes back, and begins again. It knows the daemon only through the
/// API. Throws `RpcError` once the connection's stop is requested. `say` is told of each step.
void run_zoom_controller(client::Connection const& connection, Microscope& microscope,
                         std::function<void(std::string const&)> const& say);

/// Watches a sample under load for cracks, and for a limit on its strain, and tells `say` of each
/// event. Throws `RpcError` once the connection's stop is requested.
void run_load_watcher(client::Connection const& connection,
                      std::function<void(std::string const&)> const& say);

}  // namespace halfturn::cli
