#pragma once

#include <vector>

namespace halfturn::testing {

/// `count` angles, `step` apart.
inline std::vector<double> steps(double first, double step, int count) {
  std::vector<double> angles(count);
  for (int i = 0; i < count; ++i) angles[i] = first + i * step;
  return angles;
}

}  // namespace halfturn::testing
