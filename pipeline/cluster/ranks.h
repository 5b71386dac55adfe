#pragma once

#include <array>
#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "pipeline/cluster/message.h"
#include "pipeline/core/clock.h"

namespace halfturn::cluster {

/// Every packet begins with one. Each has its own mailbox for each peer.
enum class Topic { kJob, kDevice, kOutput, kBands, kCount };

/// One process's place in a job. Rank 0 leads, and the others talk to it alone. A failure anywhere,
/// or a rank that falls silent, fails the job for all of them. Thread-safe.
class Ranks {
 public:
  /// Ranks whose `identity` differs fail the job. `patience` is how long one may be silent.
  Ranks(std::unique_ptr<Network> network, std::string identity, Duration patience);
  ~Ranks();

  int rank() const { return rank_; }
  int count() const { return static_cast<int>(peers_.size()); }
  int local_rank() const { return local_rank_; }
  /// Such as "rank 2 on node7".
  std::string name(int rank) const;

  /// Never waits, so each topic must bound what it has under way. After `leave` it does nothing.
  void send(int to, Packet packet);

  /// Waits for the next message. Empty once `stop` is requested, or either of the two ranks has
  /// left. Throws the job's failure.
  std::optional<Message> receive(Topic topic, int from, std::stop_token const& stop = {});

  /// Is requested once the job has failed, or should end.
  std::stop_token stopping() const { return stopping_.get_token(); }
  /// Asks rank 0 to end the job.
  void request_stop();

  /// Only the job's first failure is kept.
  void report(std::exception const& error);
  /// Throws the job's failure, if it has one.
  void require_sound() const;

  /// Tells the others how this rank has fared, and waits for them to leave too. False where a rank
  /// was lost, so that the job could not end in order.
  bool leave();

 private:
  struct Mailbox {
    std::deque<Message> messages;
    std::condition_variable_any changed;
  };

  struct Peer {
    std::string host;
    std::array<Mailbox, static_cast<std::size_t>(Topic::kCount)> mailboxes;
    Duration silence{};
    bool left = false;
  };

  template <class Visit>
  void for_each_peer(Visit visit);

  void run();
  void exchange();
  bool send_outbox();
  void take(int from, Message message);
  void take_news(int from, Message& message);
  void beat(Duration elapsed);
  void fail_job(Error const& error, bool lost);
  void wake_all();
  bool all_have_left();

  std::unique_ptr<Network> network_;  ///< The thread's.
  std::string identity_;
  Duration patience_;
  int rank_;
  int local_rank_;
  std::stop_source stopping_;

  mutable std::mutex mutex_;
  std::vector<Peer> peers_;
  std::vector<std::pair<int, Packet>> outbox_;
  std::condition_variable outbox_filled_;
  std::optional<Error> failure_;
  bool lost_ = false;
  bool leaving_ = false;
  std::jthread thread_;
};

}  // namespace halfturn::cluster
