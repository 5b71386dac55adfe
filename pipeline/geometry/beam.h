#pragma once

#include <cstddef>
#include <span>

#include "pipeline/geometry/grid.h"
#include "pipeline/geometry/pose.h"
#include "pipeline/geometry/rig.h"

namespace halfturn {

/// The raw detector pixels that a view is made from: a crop, then square binning.
struct Sampling {
  int first_row = 0;     ///< Raw.
  int first_column = 0;  ///< Raw.
  int rows = 0;          ///< Binned.
  int columns = 0;       ///< Binned.
  int factor = 1;        ///< Raw pixels along each edge of a binned one.

  /// Binned rows `[first, first + count)` alone, for a shard or a chunk of a file.
  Sampling band(int first, int count) const {
    return {first_row + first * factor, first_column, count, columns, factor};
  }

  bool operator==(Sampling const&) const = default;
};

/// How source and detector stand to the axis. The default is a level, parallel beam on an upright
/// detector. Lengths are in unbinned voxels. docs/geometry.md defines the angles.
struct Geometry {
  bool cone = false;
  bool vectors = false;    ///< Each view's pose gives its rig.
  double central_row = 0;  ///< The raw row that the central ray meets, and that ray's `z`.

  // Without vectors. A level beam has none of these.
  double pixel = 1;  ///< The pitch of the raw detector.
  double source_to_axis = 0;
  double axis_to_detector = 0;
  double lamino_rad = 0;
  double roll_rad = 0;
  double tilt_rad = 0;
  double yaw_rad = 0;

  // With vectors.
  double axis_to_middle = 0;  ///< Raw columns from the axis to the point that vectors give.
  double voxel_mm = 1;
  double field_radius = 0;
  std::size_t table_hash = 0;  ///< Tells one table of vectors from another.

  /// Whether each slice is made from one detector row alone.
  constexpr bool level() const { return !cone && !vectors && lamino_rad == 0; }

  bool operator==(Geometry const&) const = default;
};

/// Rows `[first, end)` of a sampling.
struct RowRange {
  int first = 0;
  int end = 0;
};

/// The rays that make a view's pixels. docs/conventions.md defines the orientation.
struct Beam {
  Sampling sampling;
  double axis_column = 0;  ///< A fractional column of the raw detector.
  Geometry geometry{};

  /// Its pixels are the view's (binned) ones.
  Rig rig(Pose const& pose) const;

  /// From the sample's frame to the view's pixels. An angle alone is no pose in a vector geometry.
  Matrix34 world_to_pixel(Pose const& pose) const;
  Matrix34 world_to_pixel(double angle_rad) const { return world_to_pixel(Pose{angle_rad}); }

  /// The radius of the circle that reaches the nearer edge of the crop, in unbinned voxels.
  double field_of_view_radius() const;

  /// A slice for each binned row, of `size` by `size` binned voxels centred on the axis.
  Grid volume_grid(int size) const;

  /// The rows that `grid`'s voxels within `radius` of the axis read, in any view. With vectors,
  /// that is in any of `poses`, and without those, all rows. The range may be empty.
  RowRange rows_read(Grid const& grid, double radius, std::span<Pose const> poses = {}) const;

  bool operator==(Beam const&) const = default;
};

}  // namespace halfturn
