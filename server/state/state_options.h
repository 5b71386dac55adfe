#pragma once

#include <set>
#include <string>

namespace halfturn::server {

/// What a daemon that has a data folder does about its settings, references and monitors.
struct StateOptions {
  bool save = false;
  bool restore = false;
  /// The settings, by name, that the flags or the configuration file gave.
  std::set<std::string> given_settings;
};

}  // namespace halfturn::server
