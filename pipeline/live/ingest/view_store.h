#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "pipeline/live/band_feed.h"
#include "pipeline/live/history/history.h"
#include "pipeline/live/ingest/references.h"
#include "pipeline/live/pinned_pool.h"
#include "pipeline/live/window/view.h"
#include "pipeline/live/window_state.h"
#include "pipeline/steps/chain.h"

namespace halfturn {

/// Ingest's queues on one shard. Copies have their own, so that they overlap the filtering.
struct ShardQueues {
  std::unique_ptr<Queue> copy;
  std::unique_ptr<Queue> compute;
};

/// One step's work on the device, and what has to live until it has run.
struct DeviceWork {
  std::vector<Fence> copied;
  std::vector<std::shared_ptr<std::byte const>> host_frames;
  std::vector<Fence> done;
  std::vector<std::shared_ptr<void const>> slots;
  /// For each shard, the pixels that its filter has clamped so far. Null where nothing was
  /// filtered.
  std::shared_ptr<std::uint64_t const> clamped;
  std::size_t shards = 0;
  std::uint64_t filter_serial = 0;  ///< New filters count from 0 again.

  bool empty() const { return host_frames.empty() && slots.empty(); }
};

/// The pixels of one detector's frames: slot pools, references and filters on all shards. Ingest's
/// thread alone uses it. Under MPI, a call that lacks memory on one rank does so on all.
class ViewStore {
 public:
  /// Throws `kResourceExhausted` where not even a few frames fit.
  ViewStore(std::shared_ptr<ShardLayout const> layout, std::span<ShardQueues> queues,
            std::shared_ptr<PinnedPool> staging, History& history, cluster::Meeting const& ranks);
  ~ViewStore();

  std::shared_ptr<ShardLayout const> const& layout() const { return layout_; }
  MemoryPlan const& plan() const { return plan_; }
  References& references() { return references_; }

  /// Takes a layout of the same format. Returns whether it makes the filtered views out of date.
  bool adopt(std::shared_ptr<ShardLayout const> layout);

  /// For all that the next `submit` queues.
  void set_ring_mode(RingMode mode);

  /// Plans for spans of this many views.
  void expect(std::size_t views);

  /// How many raw frames the plan has room for beyond a full window.
  std::size_t frames_beside_window() const;

  /// What a full window will take on each shard, beyond what the pools have.
  std::size_t reserved_bytes() const;

  // These three return nothing, or false, for lack of memory.
  RawFrame store(Frame const& frame, DeviceWork& work);
  RawFrame add_reference(Frame const& frame, FrameType type, std::uint64_t series,
                         FrameLook const& look, WallTime time, DeviceWork& work);
  /// Needs resolved settings and usable references. The work is queued by `submit`. While
  /// relearning the running ring estimate, the view is left as it is.
  bool filter(View const& view, DeviceWork& work);

  /// For a frame that is on the device while the plan wants it on the host. Waits for the copy.
  bool move_to_host(RawFrame& raw);

  void submit(DeviceWork& work);

 private:
  std::shared_ptr<Slot const> upload(std::shared_ptr<std::byte const> const& pixels,
                                     std::size_t limit, DeviceWork& work);
  std::shared_ptr<std::byte const> hold_on_host(std::shared_ptr<std::byte const> pixels);
  bool make_chains();
  bool prepare(Calibrations const& calibrations);

  std::shared_ptr<ShardLayout const> layout_;
  std::span<ShardQueues> queues_;
  std::shared_ptr<PinnedPool> staging_;
  History& history_;
  cluster::Meeting const& ranks_;
  std::shared_ptr<PinnedPool> counters_;
  Loan host_frames_;
  std::size_t agreed_host_frames_ = 0;  ///< That all ranks have room for.
  std::size_t planned_views_ = 0;
  MemoryPlan plan_;
  References references_;
  SlotPool raw_slots_;
  std::optional<SlotPool> view_slots_;
  std::vector<std::unique_ptr<Chain>> chains_;  ///< Null for a band without views.
  std::deque<BandFeed> feeds_;
  std::uint64_t filter_serial_ = 0;
  RingMode ring_mode_ = RingMode::kFollow;
  std::vector<std::vector<BandFeed::Item>> items_;
};

}  // namespace halfturn
