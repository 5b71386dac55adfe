#include "pipeline/geometry/parallel_beam.h"

#include <algorithm>
#include <cmath>

namespace halfturn {

Matrix34 ParallelBeam::world_to_pixel(double angle_rad) const {
  double const factor = sampling.factor;
  double const bin_centre = (factor - 1) / 2;
  return {{{{std::cos(angle_rad) / factor, std::sin(angle_rad) / factor, 0,
             (axis_column - sampling.first_column - bin_centre) / factor},
            {0, 0, 1 / factor, -(sampling.first_row + bin_centre) / factor},
            {0, 0, 0, 1}}}};
}

double ParallelBeam::field_of_view_radius() const {
  double const left_edge = sampling.first_column - 0.5;
  double const right_edge = left_edge + static_cast<double>(sampling.columns) * sampling.factor;
  return std::max(0.0, std::min(axis_column - left_edge, right_edge - axis_column));
}

Grid ParallelBeam::volume_grid(int size) const {
  double const voxel = sampling.factor;
  double const half = voxel * (size - 1) / 2;
  return {{-half, half, sampling.first_row + (voxel - 1) / 2},
          {0, 0, voxel},
          {0, -voxel, 0},
          {voxel, 0, 0},
          {sampling.rows, size, size}};
}

}  // namespace halfturn
