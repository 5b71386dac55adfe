#pragma once

#include "pipeline/geometry/grid.h"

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

/// A parallel beam and an upright rotation axis. docs/conventions.md defines the orientation.
struct ParallelBeam {
  Sampling sampling;
  double axis_column = 0;  ///< A fractional column of the raw detector.

  /// From the sample's frame to the view's (binned) pixels.
  Matrix34 world_to_pixel(double angle_rad) const;

  /// The radius of the circle that reaches the nearer edge of the crop, in raw pixels.
  double field_of_view_radius() const;

  /// A slice for each binned row, of `size` by `size` binned voxels centred on the axis.
  Grid volume_grid(int size) const;

  bool operator==(ParallelBeam const&) const = default;
};

}  // namespace halfturn
