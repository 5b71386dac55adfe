#include "pipeline/steps/step.h"

namespace halfturn {
namespace {

/// Zingers go before binning would spread them, and one kernel does both.
void dezing_and_bin(Queue& queue, Frames& frames, Array<float> const& binned) {
  FilterSpec const& spec = frames.spec;
  Sampling& sampling = frames.sampling;
  sampling.factor = spec.plane_factor();
  sampling.rows /= sampling.factor;
  sampling.columns /= sampling.factor;
  Extent3 const shape{frames.planes.shape.slices, sampling.rows, sampling.columns};
  PixelCalibration const* const pixels =
      frames.calibration != nullptr ? frames.calibration->pixels() + spec.first_pixel_of(sampling)
                                    : nullptr;
  queue.map(shape, DezingAndBin{frames.planes.transmission, binned.data(), shape, sampling.factor,
                                spec.corrections.zinger_reach,
                                ZingerLevel{static_cast<float>(spec.corrections.zinger_counts)},
                                pixels, spec.raw.columns});
  frames.planes = {binned.data(), shape, nullptr, frames.planes.air};
}

}  // namespace

StepSpec zingers_and_binning_step(FilterSpec const& spec) {
  return {.name = "dezinger",
          .reach_rows = ceil_div(spec.corrections.zinger_reach, spec.plane_factor()),
          .make = maker_of<PlainStep>(&dezing_and_bin)};
}

}  // namespace halfturn
