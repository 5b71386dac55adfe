#pragma once

#include <span>

#include "pipeline/calibrate/references/calibration.h"
#include "pipeline/compute/kernels/correcting.h"
#include "pipeline/compute/scratch.h"
#include "pipeline/steps/filter_item.h"
#include "pipeline/steps/filter_spec.h"

namespace halfturn {

/// Some frames on their way along the chain, or some rows of all the views.
struct Frames {
  FilterSpec const& spec;
  /// Where `planes` lie on the detector. It includes the rows that later steps reach.
  Sampling sampling;
  /// `[frame][row][column]` on the device. A step leaves it pointing at its own result.
  LevelledPlanes planes{};

  // Before the logarithm.
  Sampling kept{};  ///< What is needed after it.
  std::span<FilterItem const> items;
  Calibration const* calibration = nullptr;
  std::uint64_t* floored = nullptr;  ///< Counts opaque pixels, on the device.
  Complex const* images = nullptr;   ///< Unless null, they hold the kept rows in place of `planes`.
  Extent3 padded{0, 0, 0};           ///< Their shape.

  // Where a raw row or column of the detector lies among the planes' pixels.
  float row_at(double raw) const { return binned(raw - sampling.first_row); }
  float column_at(double raw) const { return binned(raw - sampling.first_column); }

 private:
  float binned(double from_first) const {
    return static_cast<float>((from_first + 0.5) / sampling.factor - 0.5);
  }
};

/// What a step is made with.
struct StepRoom {
  Scratch scratch;
  FilterSpec const& spec;
  Extent3 planes;  ///< The largest at its place.
  Extent3 kept;    ///< The largest after the logarithm.
};

/// A correction. It takes its memory when it is made, and knows nothing of ingest or files.
class ChainStep {
 public:
  virtual ~ChainStep() = default;

  /// Enqueues its work. The result lasts until the next call.
  virtual void run(Queue& queue, Frames& frames) = 0;
};

/// A step whose only memory is for its result: as many values as its planes have, unless `size`
/// says otherwise.
class PlainStep final : public ChainStep {
 public:
  using Work = void (*)(Queue& queue, Frames& frames, Array<float> const& result);
  using Size = std::int64_t (*)(StepRoom const& room);

  PlainStep(StepRoom const& room, Work work, Size size = nullptr)
      : work_(work),
        result_(room.scratch.array<float>(size != nullptr ? size(room) : room.planes.count())) {}

  void run(Queue& queue, Frames& frames) override { work_(queue, frames, result_); }

 private:
  Work work_;
  Array<float> result_;
};

/// For `StepSpec::make`: calls `Kind(room, arguments...)`.
template <class Kind, class... Arguments>
auto maker_of(Arguments const&... arguments) {
  return [=](StepRoom const& room) { return std::make_unique<Kind>(room, arguments...); };
}

/// Enqueues writing the rows of `wanted` to `values`, with their gaps filled and within `limit`.
/// The frames are then those.
void settle(Queue& queue, Frames& frames, Sampling const& wanted, float* values, float limit);

// The chain's own steps, a file each.
StepSpec flat_field_step();
StepSpec zingers_and_binning_step(FilterSpec const& spec);
StepSpec air_step();
StepSpec distortion_step(FilterSpec const& spec);
StepSpec rotation_step(FilterSpec const& spec);
StepSpec phase_step(FrameCorrections const& corrections);
StepSpec logarithm_step();

/// Those that `spec` asks for at one place, in their order. The logarithm ends the first place.
std::vector<StepSpec> steps_at(StepPlace place, FilterSpec const& spec);

}  // namespace halfturn
