#include "clients/cpp/call.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cstdlib>
#include <fstream>
#include <sstream>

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

std::string read_pem(std::string const& path) {
  if (path.empty()) return {};
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  if (text.view().find("-----BEGIN ") == std::string_view::npos) {
    throw RpcError(StatusCode::kInvalidArgument, "cannot read " + path + " as a PEM file");
  }
  return text.str();
}

std::shared_ptr<grpc::ChannelCredentials> channel_credentials(Credentials const& given) {
  if (given.client_cert.empty() != given.client_key.empty() ||
      (given.tls_ca.empty() && !given.client_cert.empty())) {
    throw RpcError(StatusCode::kInvalidArgument,
                   "mutual TLS needs all of tls-ca, client-cert and client-key");
  }
  if (given.tls_ca.empty()) return grpc::InsecureChannelCredentials();
  return grpc::SslCredentials({given.tls_ca == "system" ? "" : read_pem(given.tls_ca),
                               read_pem(given.client_key), read_pem(given.client_cert)});
}

/// gRPC words a refused handshake as it does a closed port, but for the error that it quotes.
std::string connection_failure(Connection const& connection, std::string const& message) {
  std::string text = "no halfturn daemon answers at " + connection.address();
  if (message.find("connect to remote host") != std::string::npos) return text;
  if (connection.credentials().tls_ca.empty()) return text + " without TLS (tls-ca turns it on)";
  return text + " with these TLS certificates: " + message;
}

/// glibc hands the memory of each message or two back to the kernel, and fresh pages cost more than
/// the copy into them. Once it has seen a large block freed, it keeps twice as much. Unlike
/// `mallopt`, this overrides no choice that the program has made.
void keep_received_memory() {
  void* const volatile block = std::malloc(std::size_t{31} << 20);
  std::free(block);
}

}  // namespace

Connection::Connection(std::string address, std::stop_token stop, Credentials credentials)
    : address_(std::move(address)), stop_(std::move(stop)), credentials_(std::move(credentials)) {
  require_port(address_);
  if (!std::ranges::all_of(credentials_.token, [](char c) { return c > ' ' && c <= '~'; })) {
    throw RpcError(StatusCode::kInvalidArgument, "a token is one word of printable ASCII");
  }
  keep_received_memory();
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);  // A socket of its own.
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 2000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 20000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 20000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  channel_ = grpc::CreateCustomChannel(address_, channel_credentials(credentials_), arguments);
}

Call::Call(Connection const& connection, bool stream)
    : connection_(connection), cancel_(connection.stop(), [this] { context_.TryCancel(); }) {
  if (!stream) context_.set_deadline(std::chrono::system_clock::now() + std::chrono::minutes(1));
  std::string const& token = connection.credentials().token;
  if (!token.empty()) context_.AddMetadata("authorization", "Bearer " + token);
}

void Call::check(grpc::Status const& status) const {
  if (status.ok()) return;
  if (connection_.stop().stop_requested()) throw RpcError(StatusCode::kCancelled, "interrupted");
  auto const code = static_cast<StatusCode>(status.error_code());
  auto const& address = connection_.address();
  auto message = status.error_message();
  if (code == StatusCode::kUnavailable && message.starts_with("failed to connect")) {
    message = connection_failure(connection_, message);
  } else if (code == StatusCode::kUnavailable || code == StatusCode::kDeadlineExceeded) {
    message = "the daemon at " + address + " is not available: " + message;
  } else if (code == StatusCode::kUnimplemented) {
    message = "the server at " + address + " lacks this call: is it an older halfturn?";
  }
  throw RpcError(code, message);
}

}  // namespace halfturn::client
