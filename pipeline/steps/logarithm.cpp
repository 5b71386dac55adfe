#include <utility>

#include "pipeline/steps/step.h"

namespace halfturn {
namespace {

// NOLINTNEXTLINE(readability-non-const-parameter): the kernel writes `values`.
void write_rows(Queue& queue, Frames& frames, Sampling const& wanted, float* values, bool minus_log,
                float limit) {
  Extent3 const shape{frames.planes.shape.slices, wanted.rows, wanted.columns};
  int const above = (wanted.first_row - frames.sampling.first_row) / frames.sampling.factor;
  queue.map(shape, Logarithm{frames.planes, above, std::exchange(frames.images, nullptr),
                             frames.padded, values, shape, wanted.factor, minus_log, limit});
  frames.sampling = wanted;
  frames.planes = {values, shape, nullptr, minus_log ? 0 : frames.planes.air};
}

void take_logarithm(Queue& queue, Frames& frames, Array<float> const& attenuation) {
  write_rows(queue, frames, frames.kept, attenuation.data(), frames.spec.corrections.minus_log,
             frames.spec.limit());
}

}  // namespace

void settle(Queue& queue, Frames& frames, Sampling const& wanted, float* values, float limit) {
  write_rows(queue, frames, wanted, values, false, limit);
}

StepSpec logarithm_step() {
  auto const kept = [](StepRoom const& room) { return room.kept.count(); };
  return {.name = "minus-log", .make = maker_of<PlainStep>(&take_logarithm, kept)};
}

}  // namespace halfturn
