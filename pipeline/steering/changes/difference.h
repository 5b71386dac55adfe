#pragma once

#include <span>
#include <vector>

#include "pipeline/compute/kernels/steering/view_motion.h"
#include "pipeline/steering/baseline.h"
#include "pipeline/steering/zone.h"

namespace halfturn {

/// A half-turn less its baseline, view by view and without zingers. Only directions that both have
/// take part, so a lost frame draws no streak.
class Difference {
 public:
  /// The views are also cut into this many runs in order of time.
  static constexpr int kSectors = 12;

  /// Takes the memory for spans like this one, or throws `kResourceExhausted`.
  void reserve(MonitorQueues& queues, Snapshot const& snapshot);

  /// What follows is valid on the queues while the snapshot and the reference are.
  void subtract(MonitorQueues& queues, Snapshot const& snapshot, Reference const& reference);

  /// After `subtract`: subtracts again, from a copy of the baseline in which each matched view is
  /// shifted. It takes memory for that copy the first time.
  void shift_baseline(MonitorQueues& queues, Snapshot const& snapshot, Reference const& reference,
                      std::span<ViewShift const> shifts);

  /// Takes the rays through these regions out. Returns the rows that may have changed, which are
  /// of use only where there is one shard.
  SliceRange cut(MonitorQueues& queues, Snapshot const& snapshot, Reference const& reference,
                 std::span<Bounds const> regions);

  /// Whether one of those two has been called since `subtract`.
  bool altered() const { return altered_; }

  PairTable const& table(std::size_t shard) const { return tables_[shard]; }

  /// What was subtracted.
  ShardedViews const& before() const { return before_; }

  /// Every second direction each. Together they reconstruct to the change.
  ShardedViews const& even() const { return even_; }
  ShardedViews const& odd() const { return odd_; }

  /// Each is weighted as if it were all: it reconstructs to the change as seen from its directions.
  std::vector<ShardedViews> const& sectors() const { return sectors_; }

  /// True unless so wide a range of directions is missing that it distorts shapes.
  bool all_round() const { return all_round_; }

  /// By how much a change in the beam's intensity may have shifted every voxel.
  double offset() const { return offset_; }

 private:
  struct Memory {
    Buffer views;
    Buffer flags;
    Buffer table;
    Buffer pinned_table;
    Buffer shifted_views;
  };

  std::vector<Memory> memory_;
  std::vector<PairTable> tables_;
  bool altered_ = false;
  ShardedViews before_;
  ShardedViews even_;
  ShardedViews odd_;
  std::vector<ShardedViews> sectors_;
  bool all_round_ = true;
  double offset_ = 0;
};

}  // namespace halfturn
