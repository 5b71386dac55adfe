#include "pipeline/cluster/ranks.h"

#include <unistd.h>

#include <algorithm>

namespace halfturn::cluster {
namespace {

using namespace std::chrono_literals;

/// What is said on `Topic::kJob`.
enum class News { kHello, kAlive, kStop, kFailed, kLost, kGoodbye };

constexpr Duration kHeartbeat = 200ms;
/// MPI can only be polled. The pause between polls grows with the time since the last packet.
constexpr Duration kLongestPause = 2ms;
constexpr Duration kLongestPauseInTransfer = 20us;
constexpr int kPauseDivisor = 16;
/// How long news of a lost rank gets to reach the others.
constexpr Duration kLastWords = 300ms;

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

}  // namespace

template <class Visit>
void Ranks::for_each_peer(Visit visit) {
  int const end = rank_ == 0 ? count() : 1;
  for (int peer = rank_ == 0 ? 1 : 0; peer < end; ++peer) visit(peer);
}

Ranks::Ranks(std::unique_ptr<Network> network, std::string identity, Duration patience)
    : network_(std::move(network)),
      identity_(std::move(identity)),
      patience_(patience),
      rank_(network_->rank()),
      local_rank_(network_->local_rank()),
      peers_(network_->ranks()) {
  std::string const& host = peers_[rank_].host = host_name();
  for_each_peer([&](int peer) { send(peer, pack(Topic::kJob, News::kHello, host, identity_)); });
  thread_ = std::jthread([this] { run(); });
}

Ranks::~Ranks() {
  leave();
  // Unfinished transfers may still use its buffers.
  if (lost_) std::ignore = network_.release();
}

std::string Ranks::name(int rank) const {
  std::scoped_lock const lock(mutex_);
  std::string const& host = peers_.at(rank).host;
  return fmt::format("rank {}{}{}", rank, host.empty() ? "" : " on ", host);
}

void Ranks::send(int to, Packet packet) {
  {
    std::scoped_lock const lock(mutex_);
    if (leaving_) return;
    outbox_.emplace_back(to, std::move(packet));
  }
  outbox_filled_.notify_one();
}

std::optional<Message> Ranks::receive(Topic topic, int from, std::stop_token const& stop) {
  Peer& peer = peers_.at(from);
  auto& [messages, changed] = peer.mailboxes.at(static_cast<std::size_t>(topic));
  std::unique_lock lock(mutex_);
  changed.wait(lock, stop, [&] { return !messages.empty() || failure_ || leaving_ || peer.left; });
  if (failure_) throw Error(*failure_);
  if (messages.empty() || stop.stop_requested()) return std::nullopt;
  Message message = std::move(messages.front());
  messages.pop_front();
  return message;
}

void Ranks::request_stop() {
  if (rank_ != 0) send(0, pack(Topic::kJob, News::kStop));
  stopping_.request_stop();
}

void Ranks::report(std::exception const& error) {
  auto const* ours = dynamic_cast<Error const*>(&error);
  ErrorCode const code = ours != nullptr ? ours->code() : ErrorCode::kIo;
  fail_job({code, rank_ == 0 ? error.what() : name(rank_) + ": " + error.what()}, false);
}

void Ranks::require_sound() const {
  std::scoped_lock const lock(mutex_);
  if (failure_) throw Error(*failure_);
}

bool Ranks::leave() {
  {
    std::scoped_lock const lock(mutex_);
    if (std::exchange(leaving_, true)) return !lost_;
    for_each_peer([&](int peer) {
      if (failure_ && rank_ == 0) {
        outbox_.emplace_back(peer, pack(Topic::kJob, lost_ ? News::kLost : News::kFailed,
                                        failure_->code(), std::string_view(failure_->what())));
      }
      outbox_.emplace_back(peer, pack(Topic::kJob, News::kGoodbye));
    });
    wake_all();
  }
  thread_.join();
  return !lost_;
}

/// Rank 0 hears of a failure at once. The others hear when it leaves, since a launcher kills the
/// job as soon as one of them ends, and rank 0 has files to close first.
void Ranks::fail_job(Error const& error, bool lost) {
  {
    std::scoped_lock const lock(mutex_);
    lost_ |= lost;
    if (failure_) return;
    failure_ = error;
    if (rank_ != 0 && !leaving_) {
      outbox_.emplace_back(
          0, pack(Topic::kJob, News::kFailed, error.code(), std::string_view(error.what())));
    }
    wake_all();
  }
  stopping_.request_stop();
}

void Ranks::wake_all() {
  for (Peer& peer : peers_) {
    for (Mailbox& mailbox : peer.mailboxes) mailbox.changed.notify_all();
  }
}

bool Ranks::all_have_left() {
  bool all = leaving_ && outbox_.empty();
  for_each_peer([&](int peer) { all &= peers_[peer].left; });
  return all;
}

void Ranks::run() {
  try {
    exchange();
  } catch (std::exception const& error) {
    fail_job({ErrorCode::kUnavailable, name(rank_) + ": " + error.what()}, true);
  }
}

void Ranks::exchange() {
  Instant last_packet = Instant::clock::now();
  Instant last_beat = last_packet;
  Instant deadline = Instant::max();
  for (Instant now = last_packet; now < deadline; now = Instant::clock::now()) {
    if (now - last_beat >= kHeartbeat) beat(now - std::exchange(last_beat, now));
    if (send_outbox()) last_packet = now;
    if (auto arrived = network_->poll()) {
      take(arrived->first, Message(std::move(arrived->second)));
      last_packet = now;
      continue;
    }
    std::unique_lock lock(mutex_);
    if (lost_ && leaving_) deadline = std::min(deadline, now + kLastWords);
    if (!lost_ && all_have_left() && !network_->busy()) {
      lock.unlock();
      network_->finish();
      return;
    }
    Duration const longest = network_->busy() ? kLongestPauseInTransfer : kLongestPause;
    outbox_filled_.wait_for(lock, std::min(longest, (now - last_packet) / kPauseDivisor),
                            [this] { return !outbox_.empty(); });
  }
}

bool Ranks::send_outbox() {
  std::unique_lock lock(mutex_);
  auto packets = std::exchange(outbox_, {});
  lock.unlock();
  for (auto& [to, packet] : packets) network_->send(to, std::move(packet));
  return !packets.empty();
}

void Ranks::take(int from, Message message) {
  Peer& peer = peers_.at(from);
  peer.silence = {};
  auto const topic = message.field<Topic>();
  if (topic == Topic::kJob) {
    take_news(from, message);
    return;
  }
  Mailbox& mailbox = peer.mailboxes.at(static_cast<std::size_t>(topic));
  {
    std::scoped_lock const lock(mutex_);
    if (!failure_ && !leaving_) mailbox.messages.push_back(std::move(message));
  }
  mailbox.changed.notify_one();
}

void Ranks::take_news(int from, Message& message) {
  auto const news = message.field<News>();
  if (news == News::kHello) {
    std::unique_lock lock(mutex_);
    peers_[from].host = message.text();
    lock.unlock();
    std::string const identity = message.text();
    if (identity == identity_) return;
    fail_job({ErrorCode::kInvalidArgument, fmt::format("{} runs {}, but {} runs {}", name(from),
                                                       identity, name(rank_), identity_)},
             false);
  } else if (news == News::kStop) {
    stopping_.request_stop();
  } else if (news == News::kFailed || news == News::kLost) {
    auto const code = message.field<ErrorCode>();
    fail_job({code, message.text()}, news == News::kLost);
  } else if (news == News::kGoodbye) {
    std::scoped_lock const lock(mutex_);
    peers_[from].left = true;
    wake_all();
  }
}

/// Time in which this process did not run either, as in a suspended job, is not held against
/// others.
void Ranks::beat(Duration elapsed) {
  for_each_peer([&](int rank) {
    send(rank, pack(Topic::kJob, News::kAlive));
    Peer& peer = peers_[rank];
    peer.silence += std::min(elapsed, 2 * kHeartbeat);
    if (peer.left || peer.silence < patience_) return;
    fail_job({ErrorCode::kUnavailable,
              fmt::format("{} has died or hangs: it has been silent for {:g} s", name(rank),
                          std::chrono::duration<double>(patience_).count())},
             true);
  });
}

}  // namespace halfturn::cluster
