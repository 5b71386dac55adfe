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

/// Reads a TOML file without tables, in the order of its lines. CRLF and a byte-order mark are
/// accepted. Throws `kInvalidArgument`, naming the file and the line.
std::vector<ConfigEntry> read_config_file(std::filesystem::path const& path);

}  // namespace halfturn::server
