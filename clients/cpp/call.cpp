#include "clients/cpp/call.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <charconv>
#include <chrono>

namespace halfturn::client {
namespace {

/// Without this check, gRPC would take a lone host to mean port 443.
void require_port(std::string const& address) {
  auto const colon = address.rfind(':');
  int port = 0;
  char const* const end = address.data() + address.size();
  if (colon == std::string::npos || colon == 0 ||
      std::from_chars(address.data() + colon + 1, end, port).ptr != end || port < 1 ||
      port > 65535 || address.find("://") != std::string::npos) {
    throw RpcError(StatusCode::kInvalidArgument,
                   "a server's address must be HOST:PORT, not '" + address + "'");
  }
}

}  // namespace

Connection::Connection(std::string address, std::stop_token stop)
    : address_(std::move(address)), stop_(std::move(stop)) {
  require_port(address_);
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);  // A socket of its own.
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 2000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 20000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 20000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  channel_ = grpc::CreateCustomChannel(address_, grpc::InsecureChannelCredentials(), arguments);
}

Call::Call(Connection const& connection, bool stream)
    : connection_(connection), cancel_(connection.stop(), [this] { context_.TryCancel(); }) {
  if (!stream) context_.set_deadline(std::chrono::system_clock::now() + std::chrono::minutes(1));
}

void Call::check(grpc::Status const& status) const {
  if (status.ok()) return;
  if (connection_.stop().stop_requested()) throw RpcError(StatusCode::kCancelled, "interrupted");
  auto const code = static_cast<StatusCode>(status.error_code());
  auto const& address = connection_.address();
  auto message = status.error_message();
  if (code == StatusCode::kUnavailable && message.starts_with("failed to connect")) {
    message = "no halfturn daemon answers at " + address;
  } else if (code == StatusCode::kUnavailable || code == StatusCode::kDeadlineExceeded) {
    message = "the daemon at " + address + " is not available: " + message;
  } else if (code == StatusCode::kUnimplemented) {
    message = "the server at " + address + " lacks this call: is it an older halfturn?";
  }
  throw RpcError(code, message);
}

}  // namespace halfturn::client
