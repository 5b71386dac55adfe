#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "server/access.h"
#include "server/address.h"

namespace halfturn::server {

/// Queues a binary message on a WebSocket, from any thread. `written` runs on the server's thread
/// once the system has taken the message, or never.
using SocketSend = std::function<void(std::string message, std::function<void()> written)>;

/// The daemon's end of a WebSocket. It is made, called and destroyed by one thread at a time.
class SocketSession {
 public:
  virtual ~SocketSession() = default;

  /// Throwing closes the socket, with the error's text as the reason.
  virtual void receive(std::string_view message) = 0;
};

/// A GET or a HEAD. Headers that were not sent are empty.
struct HttpRequest {
  std::string path;  ///< Without its query.
  std::string host;
  std::string origin;
  std::string peer;  ///< The client's IP address.
  std::string authorization;
  std::optional<std::string> certificate;  ///< The name in the client's, which has been verified.
  bool wants_socket = false;

  /// For the log.
  std::string caller() const {
    return certificate ? peer + ", certificate '" + *certificate + "'" : peer;
  }
};

struct HttpResponse {
  int status = 200;
  std::string content_type = "text/plain; charset=utf-8";
  std::string body;
  std::vector<std::pair<std::string, std::string>> headers;  ///< Beside or over the usual ones.

  /// Where the request `wants_socket`, setting this accepts it in place of all the above.
  std::function<std::unique_ptr<SocketSession>(SocketSend)> open_socket;
};

/// It runs on the server's one thread.
using HttpHandler = std::function<HttpResponse(HttpRequest const&)>;

/// Serves GET, HEAD and WebSockets. A client that is slow or idle is dropped, and delays no other.
class HttpServer {
 public:
  /// Listens at once, and throws `kUnavailable` where it cannot. Answers from `start` on.
  HttpServer(Address address, std::optional<TlsFiles> const& tls);
  /// Closes every connection.
  ~HttpServer();

  /// With the real port.
  Address const& address() const { return address_; }

  void start(HttpHandler handler);

 private:
  class Listener;

  Address address_;
  std::unique_ptr<Listener> listener_;
};

}  // namespace halfturn::server
