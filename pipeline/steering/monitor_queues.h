#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include "pipeline/cluster/link/meeting.h"
#include "pipeline/live/snapshot.h"

namespace halfturn {

/// One entry for each shard, in a snapshot's order. Their reconstructions add up to the whole.
using ShardedViews = std::vector<FilteredViews>;

ShardedViews views_of(Snapshot const& snapshot);

/// Slices `[first, end)`.
struct SliceRange {
  int first = 0;
  int end = 0;

  int count() const { return end - first; }
  bool holds(int slice) const { return slice >= first && slice < end; }

  /// It may be empty.
  SliceRange overlap(SliceRange other) const {
    int const from = std::max(first, other.first);
    return {from, std::max(from, std::min(end, other.end))};
  }

  bool operator==(SliceRange const&) const = default;
};

/// The monitors' queue on one shard, with room to bring small results to the host.
struct MonitorQueue {
  static constexpr std::size_t kScratchBytes = std::size_t{4} << 20;

  explicit MonitorQueue(ShardViews const& shard);

  /// Its rows among those of all shards.
  SliceRange rows_in(Sampling const& whole) const;

  /// Waits for the queue.
  void finish() const;

  std::shared_ptr<Backend> backend;
  Sampling sampling;
  Buffer scratch;
  Buffer pinned;  ///< As large as `scratch`.
  std::unique_ptr<Queue> queue;
};

/// A lane for each shard. Whoever queues work on them waits for it before returning normally.
class MonitorQueues {
 public:
  explicit MonitorQueues(Snapshot const& snapshot);

  bool fits(Snapshot const& snapshot) const;

  /// Whether there is another shard, in this process or another.
  bool divided() const { return divided_; }

  std::size_t size() const { return queues_.size(); }
  MonitorQueue& operator[](std::size_t shard) { return queues_[shard]; }

  void finish();

  /// Under MPI, these are one rank's lanes, and all ranks make the same calls. The meeting is that
  /// of the work in hand.
  void meet(cluster::Meeting const& ranks) { ranks_ = ranks; }
  cluster::Meeting const& ranks() const { return ranks_; }

  /// Waits for the queues, and adds up the lists that they have brought to the host, over all
  /// ranks.
  template <class T>
  std::vector<T> add_up(std::span<T const* const> lists, std::size_t count) {
    finish();
    std::vector<T> sum(count);
    for (T const* list : lists)
      std::transform(sum.begin(), sum.end(), list, sum.begin(), std::plus());
    return ranks_.combine_each(std::move(sum), std::plus());
  }

  /// The same for the lists at the start of their scratch memory.
  template <class T>
  std::vector<T> sum_scratch(std::size_t count) {
    std::vector<T const*> lists;
    for (MonitorQueue& lane : queues_) {
      lane.queue->copy(lane.pinned.data(), lane.scratch.data(), count * sizeof(T));
      lists.push_back(lane.pinned.as<T>());
    }
    return add_up<T>(lists, count);
  }

  void clear_scratch(std::size_t bytes);

  /// Backprojects each of `inputs` onto a small grid, and returns the results one after another.
  std::vector<float> backproject(std::span<ShardedViews const> inputs, Grid const& grid,
                                 ReconOptions const& options);

 private:
  std::vector<MonitorQueue> queues_;
  bool divided_;
  cluster::Meeting ranks_;
};

/// Makes `buffer` at least `bytes` long, with a little to spare so that it seldom grows again. Its
/// contents are lost if it does, and no queued work may be using it.
void reserve(Buffer& buffer, Backend& backend, std::size_t bytes, Memory memory = Memory::kDevice);

}  // namespace halfturn
