#pragma once

#include <optional>
#include <string>

namespace halfturn {

/// Below this confidence, the finder gives no axis.
inline constexpr double kLeastAxisConfidence = 0.5;

struct AxisEstimate {
  std::optional<double> axis;  ///< A column of the raw detector. Empty where it cannot tell.
  double confidence = 0;       ///< From 0 to 1.
  std::string doubt;           ///< Why it cannot tell.
};

}  // namespace halfturn
