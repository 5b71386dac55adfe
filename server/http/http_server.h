#pragma once

#include <functional>
#include <memory>
#include <string>

#include "server/address.h"

namespace halfturn::server {

struct HttpResponse {
  int status = 200;
  std::string content_type = "text/plain; charset=utf-8";
  std::string body;
};

/// Answers a GET of a path, which comes without its query. It runs on the server's one thread.
using HttpHandler = std::function<HttpResponse(std::string const& path)>;

/// Serves GET and HEAD. A client that is slow or idle is dropped, and delays no other.
class HttpServer {
 public:
  /// Listens at once, and throws `kUnavailable` where it cannot. Answers from `start` on.
  explicit HttpServer(Address address);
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
