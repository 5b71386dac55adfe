#pragma once

#include <array>
#include <memory>

#include "pipeline/live/pinned_pool.h"
#include "pipeline/live/results/sharded_volume.h"
#include "pipeline/recon/download.h"
#include "pipeline/recon/iterative/solver_input.h"

namespace halfturn {

/// Makes one shard's part of a volume slab by slab, and brings it to the host. While the caller has
/// one slab, the next is being copied and the ones after it computed.
class PartStream {
 public:
  /// Blocks are computed together, and pieces of them are copied together. `measured` may be null.
  PartStream(ShardedVolume::Part const& part, FilteredViews const& input,
             SolverInput const* measured, int block_slices, int piece_slices, PinnedPool& pinned);
  ~PartStream() { part_.queue->drain(); }

  /// The next slab, which there must be. It is valid until the next call.
  Slab step();

 private:
  ShardedVolume::Part const& part_;
  FilteredViews const& input_;
  SolverInput const* measured_;
  int block_slices_;
  int next_slice_;  ///< To be computed.
  std::array<std::shared_ptr<std::byte>, 2> slots_;
  std::byte* lent_;  ///< The slot that the caller has.
  Download download_;
};

}  // namespace halfturn
