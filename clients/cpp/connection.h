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
  kPermissionDenied = 7,
  kResourceExhausted = 8,
  kFailedPrecondition = 9,
  kUnimplemented = 12,
  kInternal = 13,
  kUnavailable = 14,
  kDataLoss = 15,
  kUnauthenticated = 16,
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

/// What a daemon that was started with --tokens or --tls-cert asks for. Empty: not used.
struct Credentials {
  std::string token;
  /// Turns TLS on: the path of the PEM certificates that vouch for the daemon, or "system".
  std::string tls_ca;
  std::string client_cert;  ///< For mutual TLS: the paths of a PEM certificate and of its key.
  std::string client_key;
};

/// The way to one daemon. It connects at the first call, ignores HTTP proxies, and notices within a
/// minute that a daemon has vanished. Copies share the channel, and any thread may use them.
class Connection {
 public:
  /// `address` is HOST:PORT. Once `stop` is requested, all calls throw `kCancelled`.
  explicit Connection(std::string address = std::string(kDefaultAddress), std::stop_token stop = {},
                      Credentials credentials = {});

  std::string const& address() const { return address_; }
  std::stop_token const& stop() const { return stop_; }
  Credentials const& credentials() const { return credentials_; }
  std::shared_ptr<grpc::Channel> const& channel() const { return channel_; }

 private:
  std::string address_;
  std::stop_token stop_;
  Credentials credentials_;
  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace halfturn::client
