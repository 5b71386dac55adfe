#include "pipeline/stream/transport/monitored_socket.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <zmq_addon.hpp>

#include "pipeline/core/error.h"
#include "pipeline/core/words.h"

namespace halfturn {
namespace {

constexpr std::string_view kTcp = "tcp://";
constexpr std::string_view kIpc = "ipc://";
constexpr char const* kMonitorAddress = "inproc://monitor";
constexpr char const* kGateAddress = "inproc://zeromq.zap.01";

bool has_valid_port(std::string_view address, bool bind) {
  std::size_t const colon = address.rfind(':');
  if (colon == std::string_view::npos || colon == 0) return false;
  std::string_view const text = address.substr(colon + 1);
  if (text == "*") return bind;
  auto const port = parse_number<std::uint16_t>(text);
  return port && (bind || *port > 0);
}

/// ZeroMQ would delete whatever has the name.
void require_no_other_file(std::string const& path) {
  std::error_code ignored;
  auto const status = std::filesystem::symlink_status(path, ignored);
  if (exists(status) && !is_socket(status)) {
    fail(ErrorCode::kInvalidArgument, "cannot bind to ipc://{}: that file exists and is no socket",
         path);
  }
}

}  // namespace

void validate_endpoint(std::string const& endpoint, bool bind) {
  if (endpoint.starts_with(kIpc) && endpoint.size() > kIpc.size()) {
    std::string const path = endpoint.substr(kIpc.size());
    if (path.size() >= sizeof(sockaddr_un::sun_path)) {
      fail(ErrorCode::kInvalidArgument,
           "the path in {} is longer than a socket's limit of {} bytes", endpoint,
           sizeof(sockaddr_un::sun_path) - 1);
    }
    if (bind) require_no_other_file(path);
  } else if (!endpoint.starts_with(kTcp) ||
             !has_valid_port(std::string_view(endpoint).substr(kTcp.size()), bind)) {
    fail(
        ErrorCode::kInvalidArgument,
        "\"{}\" is no endpoint: write tcp://HOST:PORT, such as tcp://127.0.0.1:5555, or ipc://PATH",
        endpoint);
  } else if (!bind && endpoint.starts_with("tcp://*")) {
    fail(ErrorCode::kInvalidArgument, "cannot connect to {}: name a host, or bind instead",
         endpoint);
  }
}

std::vector<zmq::message_t> take_waiting(zmq::socket_t& socket) {
  std::vector<zmq::message_t> parts;
  while (parts.empty() || parts.back().more()) {  // They come all together or not at all.
    zmq::message_t& part = parts.emplace_back();
    if (!uninterrupted([&] { return socket.recv(part, zmq::recv_flags::dontwait); })) return {};
  }
  return parts;
}

MonitoredSocket::MonitoredSocket(zmq::socket_type type)
    : socket_(context_, type), monitor_(context_, zmq::socket_type::pair) {
  socket_.set(zmq::sockopt::linger, 0);
  // Keepalive notices a dead peer within half a minute. ZeroMQ's own heartbeats must stay off: they
  // abort the process when a receive queue is full.
  socket_.set(zmq::sockopt::tcp_keepalive, 1);
  socket_.set(zmq::sockopt::tcp_keepalive_idle, 10);
  socket_.set(zmq::sockopt::tcp_keepalive_intvl, 5);
  socket_.set(zmq::sockopt::tcp_keepalive_cnt, 3);
  constexpr int kEvents = ZMQ_EVENT_CONNECTED | ZMQ_EVENT_ACCEPTED | ZMQ_EVENT_HANDSHAKE_SUCCEEDED |
                          ZMQ_EVENT_DISCONNECTED | ZMQ_EVENT_CONNECT_RETRIED;
  if (zmq_socket_monitor(socket_.handle(), kMonitorAddress, kEvents) != 0) throw zmq::error_t();
  monitor_.set(zmq::sockopt::linger, 0);
  monitor_.set(zmq::sockopt::rcvhwm, 0);  // A full monitor would block the I/O thread.
  monitor_.connect(kMonitorAddress);
}

MonitoredSocket::~MonitoredSocket() {
  zmq_socket_monitor(socket_.handle(), nullptr, 0);  // So would one that nobody reads.
}

void MonitoredSocket::secure(bool bind, CurveKeys const& curve) {
  if (curve.peer_keys.empty() || (!bind && curve.peer_keys.size() > 1)) {
    fail(ErrorCode::kInvalidArgument,
         "CURVE needs the peers' public keys: of the one peer where a socket connects");
  }
  socket_.set(zmq::sockopt::curve_secretkey, curve.secret_key);
  if (bind) {
    // Without this, anyone who knows our public key would be admitted.
    gate_ = zmq::socket_t(context_, zmq::socket_type::rep);
    gate_.set(zmq::sockopt::linger, 0);
    gate_.bind(kGateAddress);
    admitted_keys_ = curve.peer_keys;
    socket_.set(zmq::sockopt::zap_domain, "halfturn");
    socket_.set(zmq::sockopt::curve_server, 1);
    return;
  }
  std::array<char, kKeyCharacters + 1> own{};
  if (zmq_curve_public(own.data(), curve.secret_key.c_str()) != 0) throw zmq::error_t();
  socket_.set(zmq::sockopt::curve_publickey, std::string(own.data()));
  socket_.set(zmq::sockopt::curve_serverkey, curve.peer_keys.front());
}

/// Speaks ZAP, ZeroMQ's RFC 27.
void MonitoredSocket::judge_peers() {
  constexpr std::size_t kRequestId = 1;
  constexpr std::size_t kKey = 6;
  constexpr std::size_t kKeyBytes = 32;
  for (auto request = take_waiting(gate_); !request.empty(); request = take_waiting(gate_)) {
    std::array<char, kKeyCharacters + 1> key{};
    if (request.size() > kKey && request[kKey].size() == kKeyBytes) {
      zmq_z85_encode(key.data(), request[kKey].data<std::uint8_t>(), kKeyBytes);
    }
    bool const known = std::ranges::count(admitted_keys_, std::string(key.data())) > 0;
    zmq::message_t const& id = request.at(kRequestId);
    std::array<zmq::const_buffer, 6> const reply{
        zmq::str_buffer("1.0"), zmq::const_buffer(id.data(), id.size()),
        known ? zmq::str_buffer("200") : zmq::str_buffer("400")};
    zmq::send_multipart(gate_, reply);
  }
}

std::string MonitoredSocket::open(std::string const& endpoint, bool bind, CurveKeys const& curve) {
  validate_endpoint(endpoint, bind);
  try {
    if (!curve.secret_key.empty()) secure(bind, curve);
    if (endpoint.starts_with("tcp://[")) socket_.set(zmq::sockopt::ipv6, 1);
    if (!bind) {
      socket_.connect(endpoint);
      return endpoint;
    }
    constexpr std::string_view kLocalhost = "tcp://localhost:";  // ZeroMQ binds to no host names.
    socket_.bind(endpoint.starts_with(kLocalhost)
                     ? "tcp://127.0.0.1:" + endpoint.substr(kLocalhost.size())
                     : endpoint);
    return socket_.get(zmq::sockopt::last_endpoint);
  } catch (zmq::error_t const& error) {
    fail(ErrorCode::kUnavailable, "cannot {} to {}: {}", bind ? "bind" : "connect", endpoint,
         error.num() == ENODEV ? "that is no address or interface of this machine" : error.what());
  }
}

void MonitoredSocket::wait(std::chrono::milliseconds timeout) {
  std::array<zmq::pollitem_t, 3> items{{{socket_.handle(), 0, ZMQ_POLLIN, 0},
                                        {monitor_.handle(), 0, ZMQ_POLLIN, 0},
                                        {gate_.handle(), 0, ZMQ_POLLIN, 0}}};
  uninterrupted(
      [&] { return zmq::poll(items.data(), gate_.handle() != nullptr ? 3 : 2, timeout); });
  if (items[2].revents != 0) judge_peers();
  if (items[1].revents != 0) update();
}

void MonitoredSocket::update() {
  for (auto parts = take_waiting(monitor_); !parts.empty(); parts = take_waiting(monitor_)) {
    zmq::message_t const& part = parts.front();  // An event's second part is the address.
    std::uint16_t event = 0;
    std::int32_t value = 0;
    std::memcpy(&event, part.data(), sizeof event);
    std::memcpy(&value, part.data<char>() + sizeof event, sizeof value);
    note(event, value);
  }
}

void MonitoredSocket::note(int event, int value) {
  if (event == ZMQ_EVENT_CONNECTED || event == ZMQ_EVENT_ACCEPTED) {
    descriptors_.insert(value);
    loss_.reset();
  } else if (event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED) {
    ++peers_;
  } else if (event == ZMQ_EVENT_CONNECT_RETRIED) {
    loss_.reset();
  } else if (event == ZMQ_EVENT_DISCONNECTED) {
    // A handshake's event does not name its connection, so only the numbers tell which one this
    // was.
    descriptors_.erase(value);
    bool const after_handshake = peers_ > std::ssize(descriptors_);
    if (after_handshake) --peers_;
    ++(after_handshake ? disconnects_ : refusals_);
    loss_ = Loss{std::chrono::steady_clock::now(), after_handshake};
  }
}

bool MonitoredSocket::has_unsent_bytes() const {
  return std::ranges::any_of(descriptors_, [](int descriptor) {
    int bytes = 0;
    return ioctl(descriptor, SIOCOUTQ, &bytes) == 0 && bytes > 0;
  });
}

}  // namespace halfturn
