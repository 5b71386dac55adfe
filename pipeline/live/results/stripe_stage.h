#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "pipeline/live/shard_layout.h"
#include "pipeline/live/snapshot.h"
#include "pipeline/steps/chain.h"

namespace halfturn {

/// Stripe removal needs whole sinograms, so while it is on, the window holds unfiltered views, and
/// whoever needs a snapshot has this make corrected, filtered copies. Ingest never waits for it.
/// Thread-safe.
class StripeStage {
 public:
  /// Allocates nothing yet. The shards are those of the snapshots.
  explicit StripeStage(std::vector<Band> const& shards);

  /// Waits for the device. Throws `kResourceExhausted`.
  std::shared_ptr<Snapshot const> apply(Snapshot snapshot, StripeSteps steps);

  /// The same for a band of rows that is enough to draw `grid` from, and of no other use. Null
  /// where no narrow band is enough.
  std::shared_ptr<Snapshot const> apply_for(Grid const& grid, Snapshot snapshot);

 private:
  struct Worker {
    Band shard;
    std::unique_ptr<Queue> queue;
    std::unique_ptr<Chain> chain;

    void prepare(int views);
  };

  std::mutex mutex_;
  std::vector<Worker> workers_;
  SlotPool slots_;
  std::unique_ptr<StripeStage> band_;  ///< Null unless it saves work.
};

/// `snapshot` itself, unless it has stripes yet to be removed.
std::shared_ptr<Snapshot const> finished(std::shared_ptr<Snapshot const> const& snapshot,
                                         StripeSteps steps = StripeSteps::kAll);

}  // namespace halfturn
