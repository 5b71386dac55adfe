#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "pipeline/live/engine_options.h"
#include "pipeline/live/slot_pool.h"
#include "pipeline/live/window/memory_plan.h"
#include "pipeline/settings/resolve.h"
#include "pipeline/settings/window_spec.h"

namespace halfturn {

class StripeStage;

inline int count_of(RowRange rows) { return std::max(0, rows.end - rows.first); }
inline RowRange overlap(RowRange a, RowRange b) {
  return {std::max(a.first, b.first), std::min(a.end, b.end)};
}

RowRange rows_of_rank(int rank, int ranks, int rows);

struct ShardRows {
  /// Those that it holds. It makes the binned rows that begin in them. They depend on the detector
  /// alone, so that any settings apply to frames already held.
  RowRange own;
  RowRange read;  ///< Those, unless its bins and steps reach others: then just the ones reached.

  bool crosses() const { return read.first != own.first || read.end != own.end; }
};

/// A shard of this process.
struct Band {
  std::shared_ptr<Backend> backend;
  ShardRows rows;
  /// Its sampling has no rows where the crop leaves the shard none, or the settings do not fit.
  FilterSpec filter;
  std::size_t host_offset = 0;  ///< Of its own rows, in a frame on the host.

  bool has_views() const { return filter.sampling.rows > 0; }
  FrameFormat own_format() const {
    return {count_of(rows.own), filter.raw.columns, filter.raw.dtype};
  }
};

/// What a slot for one filtered view takes on each band.
std::vector<SlotPool::Part> view_slot_parts(std::vector<Band> const& bands);

/// How one revision of the settings lays out one detector's frames.
struct ShardLayout {
  std::shared_ptr<Revision const> revision;
  FrameFormat format;
  std::optional<ResolvedSettings> resolved;
  std::string misfit;             ///< Why nothing is resolved.
  std::vector<Band> bands;        ///< Fewer than the backends where the detector has fewer rows.
  std::vector<ShardRows> shards;  ///< Those of the bands, or under MPI, of all ranks.
  int batch_frames = 1;           ///< How many frames ingest takes at a time.
  MemoryNeeds needs;              ///< All but the number of views.
  std::size_t tall_views = 0;     ///< How many views of a tall sample are kept.
  std::shared_ptr<StripeStage> stripes;  ///< Null unless stripes are removed.

  bool on_ranks() const { return shards.size() > bands.size(); }
  /// A rank that the crop leaves no rows still has a part in a snapshot, for its poses.
  bool in_snapshots(Band const& band) const { return band.has_views() || on_ranks(); }

  MemoryPlan plan(std::size_t views) const;

  /// How many views a span is expected to have. 0: not known.
  std::size_t span_views(double views_per_degree) const;
};

/// Allocates nothing. Ranks that make one together come to the same plan.
std::shared_ptr<ShardLayout const> make_layout(EngineOptions const& options,
                                               std::shared_ptr<Revision const> revision,
                                               FrameFormat const& format,
                                               cluster::Meeting const* ranks = nullptr);

/// For other views of the same frames, where the settings are resolved. Each shard makes the binned
/// rows that `choose` gives for the ones that it usually makes, whoever holds their pixels.
std::shared_ptr<ShardLayout const> with_rows(ShardLayout layout,
                                             std::function<RowRange(RowRange)> const& choose);

/// The host memory that raw frames may take.
std::size_t host_budget(EngineOptions const& options);

/// The pinned memory that frames may take on their way to the device: in general, and at one size.
std::size_t staging_bytes(EngineOptions const& options);
std::size_t staging_limit(std::size_t staging_bytes, std::size_t frame_bytes);

}  // namespace halfturn
