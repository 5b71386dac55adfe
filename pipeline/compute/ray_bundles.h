#pragma once

#include <span>
#include <vector>

#include "pipeline/compute/kernels/rays.h"

namespace halfturn {

inline constexpr int kBundleViews = 4;

/// The most by which two rays of a bundle differ, in columns, from one voxel to its neighbour in
/// any direction. So they stay within 1.2 columns of their mean over 14.5 voxels.
inline constexpr double kBundleSpread = 0.11;

/// The same rays in bundles that look almost the same way. Rays of no weight fill a bundle that has
/// too few, as in a half-turn of fewer than 86 views.
std::vector<Ray> in_bundles(std::span<Ray const> rays);

}  // namespace halfturn
