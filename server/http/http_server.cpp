// The only file that includes Beast, which compiles slowly.
#include "server/http/http_server.h"

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <thread>

#include "pipeline/core/error.h"

namespace halfturn::server {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
namespace http = beast::http;
using Tcp = asio::ip::tcp;

constexpr auto kIdleLimit = std::chrono::seconds(30);
constexpr int kMaxConnections = 256;

/// What connections share. Only the server's thread touches it.
struct Site {
  HttpHandler handler;
  int connections = 0;
};

class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Tcp::socket socket, Site& site) : stream_(std::move(socket)), site_(site) {
    ++site_.connections;
  }
  ~Connection() { --site_.connections; }

  void read() {
    request_ = {};
    stream_.expires_after(kIdleLimit);
    http::async_read(stream_, buffer_, request_,
                     [self = shared_from_this()](beast::error_code error, std::size_t) {
                       if (!error) self->respond();
                     });
  }

 private:
  HttpResponse answer() const {
    if (request_.method() != http::verb::get && request_.method() != http::verb::head) {
      return {.status = 405, .body = "only GET and HEAD are served\n"};
    }
    std::string const target(request_.target());
    try {
      return site_.handler(target.substr(0, target.find('?')));
    } catch (std::exception const& error) {
      return {.status = 500, .body = fmt::format("{}\n", error.what())};
    }
  }

  void respond() {
    auto result = answer();
    response_ = {static_cast<http::status>(result.status), request_.version(),
                 std::move(result.body)};
    response_.set(http::field::content_type, result.content_type);
    response_.set(http::field::cache_control, "no-store");
    response_.set("X-Content-Type-Options", "nosniff");
    if (result.status == 405) response_.set(http::field::allow, "GET, HEAD");
    response_.keep_alive(request_.keep_alive());
    response_.prepare_payload();
    if (request_.method() == http::verb::head) response_.body().clear();
    stream_.expires_after(kIdleLimit);
    http::async_write(stream_, response_,
                      [self = shared_from_this()](beast::error_code error, std::size_t) {
                        if (!error && self->response_.keep_alive()) self->read();
                      });
  }

  beast::tcp_stream stream_;
  Site& site_;
  beast::flat_buffer buffer_;
  http::request<http::string_body> request_;
  http::response<http::string_body> response_;
};

}  // namespace

class HttpServer::Listener {
 public:
  explicit Listener(Address const& address)
      : acceptor_(io_, {asio::ip::make_address(address.ip),
                        static_cast<asio::ip::port_type>(address.port)}) {}

  ~Listener() { io_.stop(); }

  int port() const { return acceptor_.local_endpoint().port(); }

  void start(HttpHandler handler) {
    site_.handler = std::move(handler);
    accept();
    thread_ = std::jthread([this] { io_.run(); });
  }

 private:
  void accept() {
    acceptor_.async_accept([this](beast::error_code error, Tcp::socket socket) {
      if (!error && site_.connections < kMaxConnections) {
        std::make_shared<Connection>(std::move(socket), site_)->read();
      }
      // Without a pause, a lack of descriptors would make this loop spin.
      pause_.expires_after(std::chrono::milliseconds(error ? 100 : 0));
      pause_.async_wait([this](beast::error_code) { accept(); });
    });
  }

  Site site_;
  asio::io_context io_{1};
  Tcp::acceptor acceptor_;
  asio::steady_timer pause_{io_};
  std::jthread thread_;
};

HttpServer::HttpServer(Address address) : address_(std::move(address)) {
  try {
    listener_ = std::make_unique<Listener>(address_);
  } catch (boost::system::system_error const& error) {
    fail(ErrorCode::kUnavailable, "cannot listen for HTTP on {}: {} (--http picks another)",
         address_.text(), error.code().message());
  }
  address_.port = listener_->port();
}

HttpServer::~HttpServer() = default;

void HttpServer::start(HttpHandler handler) { listener_->start(std::move(handler)); }

}  // namespace halfturn::server
