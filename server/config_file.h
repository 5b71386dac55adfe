#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace halfturn::server {

/// One `key = value` of a configuration file.
struct ConfigEntry {
  std::string key;
  std::vector<std::string> values;  ///< As they would be typed after a flag. Several for an array.
  std::string place;                ///< "FILE:LINE", for messages.
};

/// Reads a TOML file without tables, in the order of its lines, or one that is nearly so:
/// docs/cli.md lists what is accepted. A guess is added to `notes`. Throws `kInvalidArgument`,
/// naming the file and the line.
std::vector<ConfigEntry> read_config_file(std::filesystem::path const& path,
                                          std::vector<std::string>& notes);

}  // namespace halfturn::server
