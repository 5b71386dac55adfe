#include "server/http/wire.h"

#include <algorithm>
#include <array>
#include <boost/asio/ssl/context.hpp>
#include <boost/asio/ssl/stream.hpp>

#include "pipeline/core/error.h"
#include "server/access.h"

namespace halfturn::server {

namespace asio = boost::asio;
namespace beast = boost::beast;

TlsContext make_tls_context(TlsFiles const& files) {
  auto context = std::make_shared<asio::ssl::context>(asio::ssl::context::tls_server);
  SSL_CTX* const native = context->native_handle();
  SSL_CTX_set_min_proto_version(native, TLS1_2_VERSION);
  // Or OpenSSL would ask at the terminal.
  SSL_CTX_set_default_passwd_cb(native, [](char*, int, int, void*) { return 0; });
  char const* flag = "--tls-cert";
  try {
    context->use_certificate_chain(asio::buffer(files.cert));
    flag = "--tls-key, which must be the certificate's and have no passphrase";
    context->use_private_key(asio::buffer(files.key), asio::ssl::context::pem);
    if (SSL_CTX_check_private_key(native) != 1) {
      throw boost::system::system_error(asio::error::invalid_argument);
    }
    if (files.client_ca.empty()) return context;
    flag = "--tls-client-ca";
    context->add_certificate_authority(asio::buffer(files.client_ca));
  } catch (boost::system::system_error const& error) {
    fail(ErrorCode::kInvalidArgument, "cannot use {}: {}", flag, error.code().message());
  }
  context->set_verify_mode(asio::ssl::verify_peer);
  constexpr std::array<unsigned char, 1> kSessions{1};  // Resuming one needs some name for them.
  SSL_CTX_set_session_id_context(native, kSessions.data(), kSessions.size());
  return context;
}

struct Wire::Streams {
  explicit Streams(asio::ip::tcp::socket socket) : tcp(std::move(socket)) {}

  beast::tcp_stream tcp;
  std::optional<asio::ssl::stream<beast::tcp_stream&>> tls;
};

Wire::Wire(asio::ip::tcp::socket socket, TlsContext const& tls)
    : streams_(std::make_unique<Streams>(std::move(socket))) {
  if (tls) streams_->tls.emplace(streams_->tcp, *tls);
}

Wire::Wire(Wire&& other) noexcept = default;
Wire::~Wire() = default;

beast::tcp_stream& Wire::next_layer() { return streams_->tcp; }

void Wire::handshake(std::function<void(beast::error_code)> done) {
  if (streams_->tls) {
    streams_->tls->async_handshake(asio::ssl::stream_base::server, std::move(done));
  } else {
    done({});
  }
}

std::optional<std::string> Wire::certificate() const {
  if (!streams_->tls) return std::nullopt;
  std::unique_ptr<X509, void (*)(X509*)> const peer(
      SSL_get_peer_certificate(streams_->tls->native_handle()), X509_free);
  if (!peer) return std::nullopt;
  std::array<char, 256> buffer{};
  X509_NAME_get_text_by_NID(X509_get_subject_name(peer.get()), NID_commonName, buffer.data(),
                            buffer.size());
  std::string name = buffer.data();
  std::ranges::replace_if(name, [](char c) { return c < ' ' || c > '~'; }, '?');
  return name;
}

void Wire::read(std::vector<asio::mutable_buffer> const& pieces, Done done) {
  if (streams_->tls) {
    streams_->tls->async_read_some(pieces, std::move(done));
  } else {
    streams_->tcp.async_read_some(pieces, std::move(done));
  }
}

void Wire::write(std::vector<asio::const_buffer> const& pieces, Done done) {
  if (streams_->tls) {
    streams_->tls->async_write_some(pieces, std::move(done));
  } else {
    streams_->tcp.async_write_some(pieces, std::move(done));
  }
}

}  // namespace halfturn::server
