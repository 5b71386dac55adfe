#pragma once

#include <memory>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <string_view>

namespace grpc {
class Channel;
}

namespace halfturn::client {

/// Where a daemon listens unless it is told otherwise.
inline constexpr std::string_view kDefaultAddress = "127.0.0.1:7180";

/// gRPC's status codes, by their numbers.
enum class StatusCode {
  kCancelled = 1,
  kUnknown = 2,
  kInvalidArgument = 3,
  kDeadlineExceeded = 4,
  kNotFound = 5,
  kAlreadyExists = 6,
  kResourceExhausted = 8,
  kFailedPrecondition = 9,
  kUnimplemented = 12,
  kInternal = 13,
  kUnavailable = 14,
  kDataLoss = 15,
};

/// A call that failed. The message is one line that names the cause, for users.
class RpcError : public std::runtime_error {
 public:
  RpcError(StatusCode code, std::string const& message)
      : std::runtime_error(message), code_(code) {}

  StatusCode code() const { return code_; }

 private:
  StatusCode code_;
};

/// The way to one daemon. It connects at the first call, ignores HTTP proxies, and notices within a
/// minute that a daemon has vanished. Copies share the channel, and any thread may use them.
class Connection {
 public:
  /// `address` is HOST:PORT. Once `stop` is requested, all calls throw `kCancelled`.
  explicit Connection(std::string address = std::string(kDefaultAddress),
                      std::stop_token stop = {});

  std::string const& address() const { return address_; }
  std::stop_token const& stop() const { return stop_; }
  std::shared_ptr<grpc::Channel> const& channel() const { return channel_; }

 private:
  std::string address_;
  std::stop_token stop_;
  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace halfturn::client
