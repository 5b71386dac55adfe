#include <algorithm>

#include "pipeline/core/raw_type.h"
#include "pipeline/steps/step.h"

namespace halfturn {
namespace {

ReferencePixels reference_pixels(FrameCorrections const& corrections, Calibration const* from) {
  if (!corrections.flat_correction || from == nullptr) return {};
  return {from->pixels(),
          corrections.zinger_reach > 0 ? from->spikes() : nullptr,
          {1.0f / std::max(1, from->darks()), 1.0f / from->flats()}};
}

/// Crops raw frames, and turns them into transmission that is not binned.
void flat_field(Queue& queue, Frames& frames, Array<float> const& transmission) {
  FilterSpec const& spec = frames.spec;
  FrameCorrections const& corrections = spec.corrections;
  auto const [first_row, first_column, rows, columns, factor] = frames.sampling;
  Extent3 const shape{static_cast<int>(frames.items.size()), rows * factor, columns * factor};
  FlatBlend const& blend = frames.items.front().flats;
  if (blend.earlier != nullptr) frames.calibration = blend.earlier;
  ReferencePixels const earlier = reference_pixels(corrections, frames.calibration);
  if (earlier.calibration == nullptr) frames.calibration = nullptr;

  with_raw_type(spec.raw.dtype, [&]<class Raw>(Raw) {
    Transmission<Raw> kernel{.earlier = earlier,
                             .later = reference_pixels(corrections, blend.later),
                             .level = {static_cast<float>(corrections.zinger_counts)},
                             .transmission = transmission.data(),
                             .shape = shape,
                             .first_pixel = spec.first_pixel_of(frames.sampling),
                             .raw_columns = spec.raw.columns,
                             .marker_pixels = spec.marker_pixels};
    if (corrections.minus_log) {
      kernel.faint = {earlier.calibration,
                      frames.calibration != nullptr ? frames.calibration->dark_noise() : nullptr,
                      spec.raw.columns, spec.marker_pixels, frames.floored};
    }
    for (std::size_t i = 0; i < frames.items.size(); ++i) {
      kernel.frames[i] = frames.items[i].raw;
      kernel.shares[i] = frames.items[i].flats.share;
    }
    queue.map(shape, kernel);
  });
  frames.sampling = {first_row, first_column, shape.rows, shape.columns, 1};
  frames.planes = {transmission.data(), shape, nullptr, corrections.minus_log ? 1.0f : 0.0f};
}

}  // namespace

StepSpec flat_field_step() {
  auto const unbinned = [](StepRoom const& room) {
    return room.planes.count() * room.spec.plane_factor() * room.spec.plane_factor();
  };
  return {.name = "flat-correction", .make = maker_of<PlainStep>(&flat_field, unbinned)};
}

}  // namespace halfturn
