#pragma once

#include <stop_token>

namespace halfturn::cli {

/// Blocks SIGINT, SIGTERM and SIGHUP, and gives them a thread of their own, so that no library sees
/// EINTR. Call it before any other thread starts. They still end the process, until a command asks
/// for `interruption`.
void route_signals();

/// From the first call on, the first of those signals requests this stop, and the command must end
/// soon. A second signal ends the process at once.
std::stop_token interruption();

/// Throws `kCancelled` once that stop has been requested.
void throw_if_interrupted();

}  // namespace halfturn::cli
