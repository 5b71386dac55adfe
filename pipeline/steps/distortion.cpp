#include "pipeline/steps/distortion.h"

#include <cmath>

#include "pipeline/compute/kernels/distortion.h"
#include "pipeline/steps/step.h"

namespace halfturn {
namespace {

void undistort(Queue& queue, Frames& frames, Array<float> const& straight) {
  LensDistortion const& lens = frames.spec.corrections.distortion.value();
  Sampling const& sampling = frames.sampling;
  double const unit = frames.spec.raw.columns;
  UndistortPlanes kernel{frames.planes,
                         straight.data(),
                         frames.row_at(lens.centre_row),
                         frames.column_at(lens.centre_column),
                         static_cast<float>(sampling.factor / unit),
                         {}};
  for (std::size_t k = 0; k < lens.factors.size(); ++k) {
    kernel.stretch.at(k) =
        static_cast<float>(lens.factors[k] * std::pow(unit, k) - (k == 0 ? 1 : 0));
  }
  queue.map(frames.planes.shape, kernel);
  frames.planes = {straight.data(), frames.planes.shape, nullptr, frames.planes.air};
}

}  // namespace

LensShift shift_at(LensDistortion const& lens, double row, double column) {
  double const x = column - lens.centre_column;
  double const y = row - lens.centre_row;
  double const radius = std::hypot(x, y);
  double sum = 0;
  for (auto k = lens.factors.size(); k-- > 0;) sum = sum * radius + lens.factors[k];
  return {y * (sum - 1), x * (sum - 1)};
}

StepSpec distortion_step(FilterSpec const& spec) {
  double const rows = spec.corrections.distortion_rows / spec.plane_factor();
  // Interpolation reads one more row.
  return {.name = "distortion",
          .reach_rows = static_cast<int>(std::ceil(rows)) + 1,
          .make = maker_of<PlainStep>(&undistort)};
}

}  // namespace halfturn
