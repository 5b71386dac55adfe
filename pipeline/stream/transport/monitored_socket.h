#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>
#include <zmq.hpp>

#include "pipeline/stream/transport/curve.h"

// For the sources in this folder alone.

namespace halfturn {

/// Throws `kInvalidArgument` unless this is `tcp://HOST:PORT` or `ipc://PATH`.
void validate_endpoint(std::string const& endpoint, bool bind);

/// Calls `operation` again whenever a signal interrupts it.
template <class Operation>
auto uninterrupted(Operation const& operation) {
  while (true) {
    try {
      return operation();
    } catch (zmq::error_t const& error) {
      if (error.num() != EINTR) throw;
    }
  }
}

/// The parts of the next message, or none where no message waits.
std::vector<zmq::message_t> take_waiting(zmq::socket_t& socket);

/// A data socket that knows the state of its connections. It has a context of its own, and so its
/// own I/O thread. Closing it discards what is queued. One thread uses it at a time.
class MonitoredSocket {
 public:
  using TimePoint = std::chrono::steady_clock::time_point;

  /// A connection that ended, and that ZeroMQ has not begun to make again.
  struct Loss {
    TimePoint time;
    bool after_handshake = false;
  };

  explicit MonitoredSocket(zmq::socket_type type);
  ~MonitoredSocket();

  /// Set options before `open`.
  zmq::socket_t& socket() { return socket_; }

  /// Binds or connects, and returns the endpoint with its real port. Throws `kUnavailable`.
  /// With `curve`, a socket that binds admits new peers only during `wait`.
  std::string open(std::string const& endpoint, bool bind, CurveKeys const& curve = {});

  /// Waits for a message or a change of state, and then calls `update`.
  void wait(std::chrono::milliseconds timeout);

  /// Brings what follows up to date.
  void update();

  /// Connections whose handshake has succeeded.
  int peers() const { return peers_; }
  std::uint64_t disconnects() const { return disconnects_; }
  /// Connections that ended before their handshake did: the peer is of another kind, or has other
  /// keys.
  std::uint64_t refusals() const { return refusals_; }
  std::optional<Loss> const& loss() const { return loss_; }

  /// Whether the kernel still holds bytes that were sent.
  bool has_unsent_bytes() const;

 private:
  void note(int event, int value);
  void secure(bool bind, CurveKeys const& curve);
  void judge_peers();

  zmq::context_t context_{1};
  zmq::socket_t socket_;
  zmq::socket_t monitor_;
  zmq::socket_t gate_;  ///< Where ZeroMQ asks whether to admit a peer. Only a CURVE server has it.
  std::vector<std::string> admitted_keys_;
  std::set<int> descriptors_;
  int peers_ = 0;
  std::uint64_t disconnects_ = 0;
  std::uint64_t refusals_ = 0;
  std::optional<Loss> loss_;
};

}  // namespace halfturn
