#pragma once

#include <cstdlib>
#include <string>
#include <string_view>

namespace halfturn::server {

/// Such as "0.1.0".
std::string_view version();

/// Empty where it is not set.
inline std::string environment_variable(char const* name) {
  char const* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// Makes malloc recycle blocks of a frame's size. ZeroMQ and gRPC allocate one for each message,
/// and fresh pages from the kernel cost more than the copy into them.
void keep_large_allocations();

/// Throws `kResourceExhausted` where a limit on the address space leaves no room for a daemon's
/// threads, since gRPC and ZeroMQ abort when they cannot start one.
void require_address_space();

/// Raises the limit on open files as far as it goes, so that clients cannot use up those that
/// recordings need.
void allow_many_descriptors();

}  // namespace halfturn::server
