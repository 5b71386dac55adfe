#include "pipeline/stream/transport/zmq_source.h"

#include <spdlog/spdlog.h>

#include <atomic>
#include <thread>
#include <vector>

#include "pipeline/core/bounded_queue.h"
#include "pipeline/core/error.h"
#include "pipeline/stream/transport/monitored_socket.h"

namespace halfturn {
namespace {

using namespace std::chrono_literals;

/// ZeroMQ bounds its queue in messages, before their size is known, and changing the bound later
/// can stall a connection. So its queue is short, and is emptied at once into one that counts
/// bytes.
constexpr int kSocketQueueMessages = 128;
/// What holding a part costs besides its bytes.
constexpr std::size_t kPartOverheadBytes = 256;
/// ZeroMQ begins to reconnect at once or never.
constexpr auto kReconnectPatience = 1s;

/// No parts stand for a message that ZeroMQ refused.
using Message = std::vector<zmq::message_t>;

class ZmqSource final : public FrameSource {
 public:
  explicit ZmqSource(ZmqSourceOptions const& options)
      : options_(options),
        decoder_(make_decoder(options.protocol, options.fields)),
        backlog_(options.backlog_bytes),
        endpoint_(options.endpoint) {
    validate_endpoint(options.endpoint, options.bind);
    if (options.bind) endpoint_ = open();
  }

  ~ZmqSource() override { ZmqSource::stop(); }

  void start(FrameSink& sink) override {
    if (!socket_) open();
    decoding_ = std::jthread([this, &sink](std::stop_token const& stop) { decode(sink, stop); });
    receiving_ = std::jthread([this](std::stop_token const& stop) { receive(stop); });
  }

  void stop() override {
    receiving_.request_stop();
    decoding_.request_stop();
    backlog_.close();
    receiving_ = {};
    decoding_ = {};
    socket_.reset();
    connected_ = false;
  }

  SourceStatus status() const override {
    return {.endpoint = endpoint_,
            .connected = connected_,
            .messages = messages_,
            .bytes = bytes_,
            .disconnects = disconnects_};
  }

 private:
  std::string open() {
    bool const subscribes = options_.socket == SocketKind::kPubSub;
    constexpr std::array kTypes{zmq::socket_type::sub, zmq::socket_type::pull,
                                zmq::socket_type::rep};
    socket_ = std::make_unique<MonitoredSocket>(kTypes.at(static_cast<int>(options_.socket)));
    zmq::socket_t& socket = socket_->socket();
    socket.set(zmq::sockopt::rcvhwm, kSocketQueueMessages);
    socket.set(zmq::sockopt::maxmsgsize, static_cast<std::int64_t>(options_.max_part_bytes));
    if (subscribes) socket.set(zmq::sockopt::subscribe, "");
    return socket_->open(options_.endpoint, options_.bind, options_.curve);
  }

  /// Only moves messages, so that a sink which pauses does not hold up the socket.
  void receive(std::stop_token const& stop) {
    while (!stop.stop_requested()) {
      try {
        if (!socket_) open();
        socket_->wait(50ms);
        report_state();
        int taken = 0;
        while (taken < kSocketQueueMessages && take_message()) ++taken;
        if (taken == 0 && !options_.bind) replace_abandoned_socket();
      } catch (std::exception const& error) {
        spdlog::error("{}: {}", endpoint_, error.what());
        std::this_thread::sleep_for(kReconnectPatience);
      }
    }
  }

  bool take_message() {
    Message message = take_waiting(socket_->socket());
    if (message.empty()) return false;
    std::size_t bytes = 0;
    for (zmq::message_t const& part : message) bytes += part.size();
    if (options_.socket == SocketKind::kReqRep) acknowledge();
    ++messages_;
    bytes_ += bytes;
    std::size_t const cost = bytes + message.size() * kPartOverheadBytes;
    return backlog_.push(std::move(message), cost);
  }

  /// TomoPackets expect the number 1.
  void acknowledge() {
    std::int32_t const one = 1;
    uninterrupted([&] {
      return socket_->socket().send(zmq::buffer(&one, sizeof one), zmq::send_flags::dontwait);
    });
  }

  void report_state() {
    connected_ = socket_->peers() > 0;
    disconnects_ = earlier_disconnects_ + socket_->disconnects();
    if (socket_->refusals() > 0 && !connected_ && !warned_of_refusal_) {
      warned_of_refusal_ = true;
      spdlog::warn(
          "{}: the peer hung up during the handshake. A SUB socket needs a PUB sender, and "
          "a PULL socket a PUSH sender: see --socket. With CURVE, both need each other's keys",
          endpoint_);
    }
  }

  /// After a protocol error, such as an oversized message, a socket never connects again.
  void replace_abandoned_socket() {
    auto const loss = socket_->loss();
    if (!loss || std::chrono::steady_clock::now() - loss->time < kReconnectPatience) return;
    if (loss->after_handshake) backlog_.push({});
    earlier_disconnects_ += socket_->disconnects();
    socket_.reset();
  }

  void decode(FrameSink& sink, std::stop_token const& stop) {
    std::vector<Part> parts;
    sink.idle();
    while (true) {
      while (!backlog_.wait(50ms)) sink.idle();
      auto const message = backlog_.pop();
      if (!message || stop.stop_requested()) return;
      parts.clear();
      for (zmq::message_t const& part : *message) {
        parts.emplace_back(part.data<std::byte>(), part.size());
      }
      try {
        if (options_.intercept) {
          options_.intercept(parts);
        } else {
          deliver(parts.empty() ? refusal() : decoder_->decode(parts), sink);
        }
      } catch (std::exception const& error) {
        spdlog::error("{}: a message could not be delivered: {}", endpoint_, error.what());
      }
    }
  }

  Decoded refusal() const {
    return Rejection{DiscardReason::kTooLarge,
                     fmt::format("a part of over {}, or a breach of ZeroMQ's protocol, ended the "
                                 "connection, which is being made again",
                                 format_bytes(static_cast<double>(options_.max_part_bytes)))};
  }

  ZmqSourceOptions options_;
  std::unique_ptr<Decoder> decoder_;
  std::unique_ptr<MonitoredSocket> socket_;  ///< The receiving thread's, while that runs.
  BoundedQueue<Message> backlog_;
  std::string endpoint_;
  std::uint64_t earlier_disconnects_ = 0;
  bool warned_of_refusal_ = false;
  std::atomic<bool> connected_ = false;
  std::atomic<std::uint64_t> messages_ = 0;
  std::atomic<std::uint64_t> bytes_ = 0;
  std::atomic<std::uint64_t> disconnects_ = 0;
  std::jthread receiving_;
  std::jthread decoding_;
};

}  // namespace

std::unique_ptr<FrameSource> make_zmq_source(ZmqSourceOptions const& options) {
  return std::make_unique<ZmqSource>(options);
}

}  // namespace halfturn
