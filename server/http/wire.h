#pragma once

// For the sources in this folder alone.

#include <boost/asio/ip/tcp.hpp>
#include <boost/beast/core/buffers_range.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/websocket/teardown.hpp>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace boost::asio::ssl {
class context;  // NOLINT(readability-identifier-naming): Boost's name.
}

namespace halfturn::server {

struct TlsFiles;

using TlsContext = std::shared_ptr<boost::asio::ssl::context>;

/// Throws `kInvalidArgument` for certificates or a key that cannot be used. Where `files` has a
/// client CA, a certificate that it does not vouch for ends the handshake, but having none does
/// not.
TlsContext make_tls_context(TlsFiles const& files);

/// A connection with or without TLS, as one type of stream: Beast is then compiled once, not twice.
/// Handlers run on the socket's executor.
class Wire {
 public:
  using executor_type = boost::beast::tcp_stream::executor_type;
  using Done = std::function<void(boost::beast::error_code, std::size_t)>;

  /// `tls` may be null.
  Wire(boost::asio::ip::tcp::socket socket, TlsContext const& tls);
  Wire(Wire&& other) noexcept;
  ~Wire();

  /// Comes first.
  void handshake(std::function<void(boost::beast::error_code)> done);

  /// The common name in the peer's certificate, in printable ASCII, if it showed one.
  std::optional<std::string> certificate() const;

  // What Beast asks of a stream.

  boost::beast::tcp_stream& next_layer();
  executor_type get_executor() { return next_layer().get_executor(); }

  template <class Buffers, class Handler>
  void async_read_some(Buffers const& buffers, Handler&& handler) {
    auto const pieces = listed<boost::asio::mutable_buffer>(buffers);
    read(pieces, erased(std::forward<Handler>(handler)));
  }

  template <class Buffers, class Handler>
  void async_write_some(Buffers const& buffers, Handler&& handler) {
    auto const pieces = listed<boost::asio::const_buffer>(buffers);
    write(pieces, erased(std::forward<Handler>(handler)));
  }

  template <class Handler>
  friend void async_teardown(boost::beast::role_type role, Wire& wire, Handler&& handler) {
    boost::beast::websocket::async_teardown(role, wire.next_layer().socket(),
                                            std::forward<Handler>(handler));
  }

 private:
  struct Streams;

  template <class Buffer, class Buffers>
  static std::vector<Buffer> listed(Buffers const& buffers) {
    std::vector<Buffer> pieces;
    for (Buffer const piece : boost::beast::buffers_range_ref(buffers)) pieces.push_back(piece);
    return pieces;
  }

  /// Beast's handlers cannot be copied.
  template <class Handler>
  static Done erased(Handler&& handler) {
    return [held = std::make_shared<std::decay_t<Handler>>(std::forward<Handler>(handler))](
               boost::beast::error_code error, std::size_t bytes) { (*held)(error, bytes); };
  }

  void read(std::vector<boost::asio::mutable_buffer> const& pieces, Done done);
  void write(std::vector<boost::asio::const_buffer> const& pieces, Done done);

  std::unique_ptr<Streams> streams_;
};

}  // namespace halfturn::server
