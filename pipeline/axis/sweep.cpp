#include "pipeline/axis/sweep.h"

#include <cmath>

#include "pipeline/core/error.h"

namespace halfturn {

std::vector<double> trial_axes(AxisSweep const& sweep, double middle, Sampling const& sampling) {
  constexpr int kMostEachSide = 1000;
  bool const valid = sweep.step >= 0.01 && std::isfinite(sweep.step) && sweep.width >= 0 &&
                     sweep.width <= kMostEachSide * sweep.step;
  if (!valid) {
    fail(ErrorCode::kInvalidArgument,
         "a sweep needs a step of 0.01 or more, and a width of 0 to {} steps, not {} and {}",
         kMostEachSide, sweep.step, sweep.width);
  }
  std::vector<double> axes;
  int const each_side = static_cast<int>(sweep.width / sweep.step + 1e-9);
  for (int i = -each_side; i <= each_side; ++i) {
    double const axis = std::round((middle + i * sweep.step) * 100) / 100;
    if (std::isfinite(axis) && Beam{sampling, axis}.field_of_view_radius() > 0) {
      axes.push_back(axis);
    }
  }
  if (axes.empty()) {
    fail(ErrorCode::kInvalidArgument, "no axis within {} of column {} lies on the columns in use",
         sweep.width, middle);
  }
  return axes;
}

}  // namespace halfturn
