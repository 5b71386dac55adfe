#pragma once

#include <array>
#include <span>
#include <vector>

#include "pipeline/geometry/grid.h"

namespace halfturn::server {

/// A slice as RECAST3D and RECASTX give it: the edge along its width, the edge along its height,
/// and the corner where both begin.
using Orientation = std::array<float, 9>;

/// Throws `kInvalidArgument` unless these are nine numbers, not far from the cube.
Orientation read_orientation(std::span<float const> numbers);

/// Those viewers' space: a cube from -1 to 1, in the middle of which the volume lies unstretched.
struct Cube {
  Extent3 volume;
  bool first_slice_on_top = false;

  /// In voxels.
  int edge() const;

  VoxelPoint point(double x, double y, double z) const;
  Plane plane(Orientation const& orientation, int size) const;

  /// `size` cubed values, x fastest, from the volume binned by `factor`, whose shape is `shape`.
  std::vector<float> sample(std::span<float const> voxels, Extent3 shape, int factor,
                            int size) const;

  bool operator==(Cube const&) const = default;
};

}  // namespace halfturn::server
