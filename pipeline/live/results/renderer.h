#pragma once

#include <map>
#include <memory>
#include <vector>

#include "pipeline/live/pinned_pool.h"
#include "pipeline/live/results/slice.h"
#include "pipeline/live/snapshot.h"
#include "pipeline/live/window_state.h"

namespace halfturn {

/// Throws `kInvalidArgument` for what can be seen without knowing the volume.
void validate(SliceRequest const& request);

/// Throws `kInvalidArgument` for an index beyond the volume.
Plane plane_of(SliceRequest const& request, Extent3 volume);

/// A slice on the device, and the views that it sums.
struct Canvas {
  std::shared_ptr<Snapshot const> basis;  ///< Null: the next drawing starts afresh.
  Plane plane;
  std::vector<Buffer> sums;  ///< float32, for each shard of the basis that the plane touches.
  std::size_t changes = 0;   ///< Views added or taken out since it started afresh.
  int updates = 0;
  cluster::Twin twin;
};

/// Makes images on urgent queues of its own, and waits for them. One thread uses it at a time.
class Renderer {
 public:
  explicit Renderer(std::shared_ptr<PinnedPool> pinned) : pinned_(std::move(pinned)) {}

  /// In float32, or as `encoding` says where one card has the whole slice. Backprojects only the
  /// views that differ from the canvas's, where that is less work and rounding has not had time to
  /// build up.
  Image draw(Canvas& canvas, std::shared_ptr<Snapshot const> snapshot, Plane const& plane,
             Encoding const& encoding = {});

  /// Raw rows `[first_row, first_row + rows)` of each frame, one frame below the other.
  Image raw_rows(FrameSet const& set, int first_row, int rows);

  /// Of the references, which `set` has.
  std::vector<PixelCalibration> calibration_rows(FrameSet const& set, RowRange rows);

 private:
  Queue& queue_on(std::shared_ptr<Backend> const& backend);
  void finish();
  void drain();

  std::shared_ptr<PinnedPool> pinned_;
  std::map<std::shared_ptr<Backend>, std::unique_ptr<Queue>> queues_;
};

}  // namespace halfturn
