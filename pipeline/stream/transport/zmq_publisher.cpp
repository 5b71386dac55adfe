#include "pipeline/stream/transport/zmq_publisher.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <thread>
#include <utility>

#include "pipeline/core/error.h"
#include "pipeline/core/sleep.h"
#include "pipeline/stream/transport/monitored_socket.h"

namespace halfturn {
namespace {

using namespace std::chrono_literals;
using SteadyClock = std::chrono::steady_clock;

/// How long a wait goes on before it looks at its stop token.
constexpr auto kStopCheck = 50ms;
/// How long a publisher that may lose frames waits for its queues to empty.
constexpr auto kLossyFlush = 2s;
/// A sender that has fallen further behind its rate than this does not try to catch up.
constexpr auto kLongestCatchUp = 250ms;

Frame const* frame_in(FeedItem const& item) {
  if (auto const* damaged = std::get_if<DamagedFrame>(&item)) return &damaged->frame;
  return std::get_if<Frame>(&item);
}

}  // namespace

/// One endpoint's socket.
class ZmqPublisher::Outlet {
 public:
  Outlet(std::string const& endpoint, PublisherOptions const& options, FrameFormat const& format)
      : publishes_(options.socket == SocketKind::kPubSub),
        lossless_(options.lossless),
        socket_(publishes_ ? zmq::socket_type::xpub : zmq::socket_type::push) {
    zmq::socket_t& socket = socket_.socket();
    std::size_t const frames = options.queue_bytes / std::max<std::size_t>(format.bytes(), 1024);
    socket.set(zmq::sockopt::sndhwm, static_cast<int>(std::clamp<std::size_t>(frames, 4, 1 << 20)));
    socket.set(zmq::sockopt::sndtimeo, lossless_ ? static_cast<int>(kStopCheck.count()) : 0);
    socket.set(zmq::sockopt::immediate, 1);  // No queue without a connection.
    if (publishes_) {
      socket.set(zmq::sockopt::xpub_verboser, 1);
      socket.set(zmq::sockopt::xpub_nodrop, lossless_ ? 1 : 0);
    }
    endpoint_ = socket_.open(endpoint, options.bind, options.curve);
  }

  std::string const& endpoint() const { return endpoint_; }

  /// For PUB this counts subscriptions, since a connection alone is sent nothing.
  int receivers(std::chrono::milliseconds wait = 0ms) {
    socket_.wait(wait);
    if (std::exchange(disconnects_, socket_.disconnects()) != socket_.disconnects()) {
      // The queue and subscription of a receiver that has gone would swallow what is sent next.
      // They end after an exchange with the I/O thread, which this look at the socket has begun.
      std::this_thread::sleep_for(kStopCheck);
      socket_.wait(0ms);
    }
    if (!publishes_) return socket_.peers();
    zmq::message_t note;
    auto const receive = [&] { return socket_.socket().recv(note, zmq::recv_flags::dontwait); };
    while (uninterrupted(receive)) {
      if (!note.empty() && *note.data<std::uint8_t>() <= 1) {
        subscriptions_ += *note.data<std::uint8_t>() == 1 ? 1 : -1;
      }
    }
    return std::min(subscriptions_, socket_.peers());
  }

  bool wait_for_receivers(int count, std::stop_token const& stop) {
    for (auto wait = 0ms; receivers(wait) < count; wait = kStopCheck) {
      if (stop.stop_requested()) return false;
    }
    return true;
  }

  bool send(std::vector<OwnedMessage> const& messages, std::stop_token const& stop) {
    return std::ranges::all_of(messages, [&](OwnedMessage const& parts) {
      while (wait_for_receivers(lossless_ ? 1 : 0, stop)) {
        if (try_send(parts) || !lossless_) return true;
        if (stop.stop_requested()) break;
      }
      return false;
    });
  }

  /// The kernel's queue counts too: a receiver over IPC loses what it has not read when we close.
  bool drained() {
    receivers();  // Lets ZeroMQ release the queues of receivers that have gone.
    return parts_in_flight_ == 0 && !socket_.has_unsent_bytes();
  }

 private:
  /// Keeps a part's bytes until ZeroMQ, on its own thread, has done with them.
  struct Hold {
    std::shared_ptr<std::byte const> data;
    std::atomic<std::int64_t>& in_flight;

    static void release(void* /*data*/, void* hint) {
      std::unique_ptr<Hold> const hold(static_cast<Hold*>(hint));
      --hold->in_flight;
    }
  };

  /// Only the first part can meet a full queue.
  bool try_send(std::vector<OwnedPart> const& parts) {
    for (OwnedPart const& part : parts) {
      ++parts_in_flight_;
      zmq::message_t message(const_cast<std::byte*>(part.data.get()), part.size, &Hold::release,
                             new Hold{part.data, parts_in_flight_});
      auto const flags = &part == &parts.back() ? zmq::send_flags::none : zmq::send_flags::sndmore;
      if (!uninterrupted([&] { return socket_.socket().send(message, flags); })) return false;
    }
    return true;
  }

  bool publishes_;
  bool lossless_;
  std::atomic<std::int64_t> parts_in_flight_ = 0;  ///< Outlives the socket, which releases parts.
  MonitoredSocket socket_;
  std::string endpoint_;
  int subscriptions_ = 0;
  std::uint64_t disconnects_ = 0;
};

ZmqPublisher::ZmqPublisher(PublisherOptions const& options, FrameFormat const& format)
    : options_(options) {
  options_.encoding.outline.format = format;
  encoder_ = make_encoder(options.protocol, options_.encoding);
  if (options.endpoints.empty()) fail(ErrorCode::kInvalidArgument, "no endpoint to publish on");
  double const rate = options.frames_per_second;
  if (rate != 0 && (!std::isfinite(rate) || rate < 1e-3)) {
    fail(ErrorCode::kInvalidArgument, "the rate must be 0, or from 0.001 frames a second, not {}",
         rate);
  }
  for (std::string const& endpoint : options.endpoints) {
    auto const same = [&](auto const& outlet) { return outlet->endpoint() == endpoint; };
    if (options.bind && std::ranges::any_of(outlets_, same)) {
      fail(ErrorCode::kInvalidArgument, "{} is given twice", endpoint);
    }
    outlets_.push_back(std::make_unique<Outlet>(endpoint, options, format));
  }
}

ZmqPublisher::~ZmqPublisher() = default;

std::vector<std::string> ZmqPublisher::endpoints() const {
  std::vector<std::string> names;
  names.reserve(outlets_.size());
  for (auto const& outlet : outlets_) names.push_back(outlet->endpoint());
  return names;
}

bool ZmqPublisher::wait_for_receivers(std::stop_token const& stop) {
  started_ = std::ranges::all_of(outlets_, [&](auto const& outlet) {
    return outlet->wait_for_receivers(options_.receivers, stop);
  });
  return started_;
}

bool ZmqPublisher::send(FeedItem const& item, std::stop_token const& stop) {
  if (stop.stop_requested() || (!started_ && !wait_for_receivers(stop))) return false;
  Frame const* const frame = frame_in(item);
  std::optional<FrameType> type;
  if (frame != nullptr) type = frame->header.type.value_or(FrameType::kProjection);
  // Sockets overtake each other. That must not mix two series, or a series and its start or end.
  if (outlets_.size() > 1 && type != last_type_ && !flush(stop)) return false;
  last_type_ = type;
  if (frame == nullptr) return outlets_.front()->send(encoder_->encode(item), stop);
  Outlet& outlet = *outlets_[counts_.frames % outlets_.size()];
  if (!keep_to_rate(stop) || !outlet.send(encoder_->encode(item), stop)) return false;
  ++counts_.frames;
  counts_.bytes += frame->header.format.bytes();
  return true;
}

bool ZmqPublisher::flush(std::stop_token const& stop) {
  auto const deadline = SteadyClock::now() + kLossyFlush;
  // ZeroMQ gathers small parts in a buffer that cannot be seen, so one look is not enough.
  for (int quiet_looks = 0; quiet_looks < 5;) {
    if (stop.stop_requested()) return false;
    if (!options_.lossless && SteadyClock::now() > deadline) break;
    quiet_looks = std::ranges::all_of(outlets_, &Outlet::drained) ? quiet_looks + 1 : 0;
    std::this_thread::sleep_for(4ms);
  }
  return true;
}

bool ZmqPublisher::keep_to_rate(std::stop_token const& stop) {
  if (options_.frames_per_second == 0) return true;
  auto const now = SteadyClock::now();
  if (now - due_ > kLongestCatchUp) due_ = now;
  if (now < due_ && !sleep_for(due_ - now, stop)) return false;
  due_ += std::chrono::duration_cast<SteadyClock::duration>(1s / options_.frames_per_second);
  return true;
}

bool ZmqPublisher::publish(FrameFeed& feed, std::stop_token const& stop,
                           std::function<void(PublishCounts const&)> const& progress) {
  while (auto const item = feed.next()) {
    if (!send(*item, stop)) return false;
    if (progress && frame_in(*item) != nullptr) progress(counts());
  }
  return flush(stop);
}

}  // namespace halfturn
