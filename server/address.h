#pragma once

#include <string>
#include <string_view>

namespace halfturn::server {

/// Where a listener binds. Port 0 lets the system pick one.
struct Address {
  std::string ip = "127.0.0.1";  ///< Numeric: IPv4, or IPv6 without brackets.
  int port = 0;

  /// HOST:PORT, as a client takes it.
  std::string text() const;
  bool is_loopback() const;
};

/// Reads HOST:PORT, [IPV6]:PORT, or a lone port, which is on loopback. A host's name is looked up,
/// and IPv4 is preferred. Throws `kInvalidArgument`, with `label` as the name of the option.
Address parse_address(std::string_view label, std::string_view text);

}  // namespace halfturn::server
