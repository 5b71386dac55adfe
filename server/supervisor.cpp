#include "server/supervisor.h"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <numeric>

#include "server/process.h"

namespace halfturn::server {
namespace {

constexpr Duration kLongestInterval = std::chrono::seconds(5);

}  // namespace

Supervisor::Supervisor() : socket_(environment_variable("NOTIFY_SOCKET")) {
  std::chrono::microseconds const limit(
      std::strtoll(environment_variable("WATCHDOG_USEC").c_str(), nullptr, 10));
  std::string const watched = environment_variable("WATCHDOG_PID");
  if (limit.count() > 0 && (watched.empty() || watched == std::to_string(getpid()))) {
    interval_ = std::min<Duration>(limit / 4, kLongestInterval);
  }
  notify("READY=1");
}

Supervisor::~Supervisor() { notify("STOPPING=1"); }

void Supervisor::report(FrameCounts const& frames, Instant now) {
  std::uint64_t const dealt_with =
      std::accumulate(frames.discarded.begin(), frames.discarded.end(), frames.accepted);
  if (!interval_ || now < next_feeding_ || dealt_with < received_) return;
  received_ = frames.received;
  next_feeding_ = now + *interval_;
  notify(fmt::format("WATCHDOG=1\nSTATUS={} frames accepted, {} discarded, {} missing",
                     frames.accepted, dealt_with - frames.accepted, frames.missing));
}

/// The protocol is one datagram, to a path or, after an `@`, to an abstract name.
void Supervisor::notify(std::string_view state) const {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (socket_.empty() || socket_.size() > sizeof address.sun_path) return;
  socket_.copy(address.sun_path, socket_.size());
  if (socket_.front() == '@') address.sun_path[0] = '\0';
  int const descriptor = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (descriptor < 0) return;
  sendto(descriptor, state.data(), state.size(), MSG_NOSIGNAL,
         reinterpret_cast<sockaddr const*>(&address),
         offsetof(sockaddr_un, sun_path) + socket_.size());
  close(descriptor);
}

}  // namespace halfturn::server
