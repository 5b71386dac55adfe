#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "pipeline/core/error.h"
#include "pipeline/live/ingest/frame_blocks.h"
#include "pipeline/live/ingest/references.h"
#include "pipeline/live/shard_layout.h"
#include "pipeline/live/slot_pool.h"
#include "pipeline/live/snapshot.h"
#include "pipeline/live/status.h"
#include "pipeline/settings/tall.h"

namespace halfturn {

/// Lies in one of the two places.
struct RawFrame {
  std::shared_ptr<Slot const> device;
  std::shared_ptr<std::byte const> host;

  explicit operator bool() const { return device || host; }
  std::byte const* rows(std::span<Band const> bands, std::size_t band) const {
    return device ? (*device)[band].data() : host.get() + bands[band].host_offset;
  }
};

struct ViewPixels {
  RawFrame raw;
  std::shared_ptr<Slot const> filtered;  ///< Null until it is filtered as the settings now ask.
  float level = 0;                       ///< Of the frame's look.
  std::optional<RigVectors> vectors;     ///< As the frame stated them.
  References::Around flats{};  ///< That it was filtered with, where flats are interpolated.
};

/// Names a frame to another rank.
struct FrameMark {
  std::uint64_t number = 0;
  WallTime time;

  bool operator==(FrameMark const&) const = default;
};

struct HeldFrame {
  std::uint64_t number = 0;
  double angle_deg = 0;
  WallTime time;
  ViewPixels pixels;
  StagePlace place{};

  FrameMark mark() const { return {number, time}; }
};

/// `view` has pixels.
inline HeldFrame held_frame(View const& view) {
  return {view.number, view.angle_deg, view.time, *view.pixels, {view.turned_deg, view.height}};
}

/// Frames of one scan, in order of number, with what is needed to make sense of them.
struct FrameSet {
  std::shared_ptr<ShardLayout const> layout;  ///< Null before the first frame.
  std::int64_t scan = 0;
  std::vector<HeldFrame> frames;
  std::uint64_t missing = 0;
  CalibrationStatus calibration;
  BeamLevels levels;
  Calibrations calibrations;               ///< May be null.
  std::optional<std::uint64_t> half_turn;  ///< Where they are one.
  FrameLook dark{};
  std::vector<std::string> doubts;  ///< About the references.
  cluster::Twin twin;

  /// Takes those that are in use.
  void take_references(References const& references);

  /// Without the coverage, which is slow to work out. There is at least one frame.
  Provenance provenance() const;
  double coverage() const;
  std::vector<Pose> poses() const;
  /// The frames that saw no beam. They have no weight.
  LeftOut beamless() const;
  /// For the status: those, and the doubts.
  std::vector<std::string> warnings() const;

  /// Whether the frames are at differing heights. The next two are empty where they are not, and
  /// throw where those heights, or the settings, make no volume.
  bool tall() const;
  std::vector<HelixView> tall_views() const;
  std::optional<Helix> helix() const;

  /// Every frame has been filtered. The result is yet to be `finished`. Throws as `helix` does.
  std::shared_ptr<Snapshot const> snapshot() const { return snapshot(helix()); }

  /// A `helix` without slices only marks the views, for a receiver that refuses them.
  std::shared_ptr<Snapshot const> snapshot(std::optional<Helix> const& helix) const;
};

/// Makes `axis_unsettled`, and the last of the doubts, agree with the provenance's revision.
void note_axis_doubt(Provenance& provenance);

/// What ingest knew at the end of one step. It never changes once it is shared.
class WindowState {
 public:
  /// `outline` is the window without its frames.
  WindowState(FrameSet outline, FrameBlocks frames)
      : window_(std::move(outline)), frames_(std::move(frames)) {}

  /// Its frames are joined at the first call, so that a state which nobody reads costs little.
  FrameSet const& window() const;
  std::shared_ptr<ShardLayout const> const& layout() const { return window_.layout; }

  cluster::Twin const& twin() const { return window_.twin; }

  std::uint64_t name = 0;  ///< Under which the other ranks hold theirs.
  std::shared_ptr<Revision const> revision;
  std::array<FrameSet, 3> latest;  ///< By `FrameType`: at most one frame each.
  std::optional<Error> refusal;    ///< Why the window cannot be reconstructed.
  bool references_pending = false;

  /// All but what other stages know, and what is slow to work out.
  EngineStatus status;
  double views_per_degree = 0;
  std::size_t reserved_bytes = 0;  ///< What the window will yet take on each shard as it fills.

  /// Made at the first call. Throws the refusal.
  std::shared_ptr<Snapshot const> snapshot() const;
  /// The same without a twin.
  std::shared_ptr<Snapshot const> own_snapshot() const;

 private:
  mutable std::once_flag joined_;
  mutable FrameSet window_;
  FrameBlocks frames_;
  mutable std::mutex mutex_;
  mutable std::shared_ptr<Snapshot const> snapshot_;
  mutable std::mutex twin_mutex_;
  mutable std::shared_ptr<Snapshot const> with_twin_;
};

}  // namespace halfturn
