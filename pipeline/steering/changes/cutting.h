#pragma once

#include <span>

#include "pipeline/compute/kernels/steering/view_difference.h"
#include "pipeline/steering/monitor_queues.h"
#include "pipeline/steering/zone.h"

namespace halfturn {

/// Whether a region is narrow enough to leave rays beside it, and to be cut out quickly.
bool can_cut(Bounds const& region, ResolvedSettings const& resolved);

/// Takes out of one shard's difference all that the rays through `region` held, as if their pixels
/// had been filled from their neighbours before filtering. That is exact whatever the change's
/// strength and whenever it came. `poses` are the pairs'. Waits for the queue, and returns
/// the rows that may have changed.
SliceRange cut_out(MonitorQueue& lane, PairTable const& table, Beam const& beam,
                   std::span<Pose const> poses, Bounds const& region,
                   ResolvedSettings const& resolved);

}  // namespace halfturn
