#pragma once

#include <functional>
#include <span>
#include <vector>

#include "pipeline/backend/backprojection.h"
#include "pipeline/kernels/rays.h"

namespace halfturn {

/// The kinds of backprojection for which each backend has a kernel.
enum class Form {
  kStack,   ///< Each slice is a whole row of the views: volumes, and upright planes.
  kLevel,   ///< One slice at one height.
  kTilted,  ///< One slice on any plane.
};

using LoweredKernel = std::function<void(Form, Target const&, std::span<Ray const>)>;

/// Reduces `work` to one of those forms, or to one for each slice, and calls `kernel` with each.
/// `rays` is scratch. Throws `kInvalidArgument` for a geometry that `Backprojection` excludes, and
/// for a grid that is not finite or lies absurdly far away.
void lower(Backprojection const& work, std::vector<Ray>& rays, LoweredKernel const& kernel);

/// The most that the detector column changes over a block of `rows` by `columns` pixels, in any
/// view.
double widest_span(std::span<Ray const> rays, int rows, int columns);

}  // namespace halfturn
