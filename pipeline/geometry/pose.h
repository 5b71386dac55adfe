#pragma once

#include <array>
#include <optional>

namespace halfturn {

/// ASTRA's 12 numbers for one view, in millimetres from the middle of the volume: the source (or
/// the rays' direction), the middle of the detector, and the steps to the next column and row.
using RigVectors = std::array<double, 12>;

/// Where a view was taken from.
struct Pose {
  double angle_rad = 0;
  std::optional<RigVectors> vectors;  ///< In a vector geometry, and only there.
};

}  // namespace halfturn
