#include "pipeline/geometry/beam.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

namespace halfturn {
namespace {

/// Turns `a` towards `b`, and `b` with it.
void turn(Vec3& a, Vec3& b, double angle_rad) {
  Vec3 const turned = std::cos(angle_rad) * a + std::sin(angle_rad) * b;
  b = std::cos(angle_rad) * b - std::sin(angle_rad) * a;
  a = turned;
}

// These two give the raw detector's pixels.

Rig circular_rig(Geometry const& geometry, double axis_column, double angle_rad) {
  Vec3 across{std::cos(angle_rad), std::sin(angle_rad), 0};
  Vec3 ahead{-across.y, across.x, 0};
  Vec3 up{0, 0, 1};
  turn(up, ahead, geometry.lamino_rad);
  Vec3 const centre{0, 0, geometry.central_row};
  Vec3 const source = geometry.cone ? centre - geometry.source_to_axis * ahead : -1 * ahead;
  Vec3 const pivot = centre + geometry.axis_to_detector * ahead;
  turn(across, ahead, geometry.yaw_rad);
  turn(up, ahead, geometry.tilt_rad);
  turn(across, up, geometry.roll_rad);
  Rig rig{geometry.cone, source, pivot, geometry.pixel * across, geometry.pixel * up, centre};
  rig.first_pixel = rig.pixel(-geometry.central_row, -axis_column);
  return rig;
}

Rig vector_rig(Geometry const& geometry, double axis_column, RigVectors const& vectors) {
  auto const part = [&](std::size_t first) {
    return (1 / geometry.voxel_mm) * Vec3{vectors[first], vectors[first + 1], vectors[first + 2]};
  };
  Vec3 const centre{0, 0, geometry.central_row};
  Rig rig{geometry.cone,    geometry.cone ? centre + part(0) : part(0),
          centre + part(3), part(6),
          part(9),          centre};
  rig.first_pixel = rig.pixel(-geometry.central_row, -axis_column - geometry.axis_to_middle);
  return rig;
}

}  // namespace

Rig Beam::rig(Pose const& pose) const {
  Rig result = geometry.vectors ? vector_rig(geometry, axis_column, pose.vectors.value())
                                : circular_rig(geometry, axis_column, pose.angle_rad);
  double const bin_centre = (sampling.factor - 1) / 2.0;
  result.first_pixel =
      result.pixel(sampling.first_row + bin_centre, sampling.first_column + bin_centre);
  result.column_step = sampling.factor * result.column_step;
  result.row_step = sampling.factor * result.row_step;
  return result;
}

Matrix34 Beam::world_to_pixel(Pose const& pose) const {
  if (!geometry.level()) return rig(pose).world_to_pixel();
  // Spelt out, so that the zeros are exact.
  double const factor = sampling.factor;
  double const bin_centre = (factor - 1) / 2;
  return {{{{std::cos(pose.angle_rad) / factor, std::sin(pose.angle_rad) / factor, 0,
             (axis_column - sampling.first_column - bin_centre) / factor},
            {0, 0, 1 / factor, -(sampling.first_row + bin_centre) / factor},
            {0, 0, 0, 1}}}};
}

double Beam::field_of_view_radius() const {
  if (geometry.vectors) return geometry.field_radius;
  double const left_edge = sampling.first_column - 0.5;
  double const right_edge = left_edge + static_cast<double>(sampling.columns) * sampling.factor;
  double const reach =
      geometry.pixel * std::max(0.0, std::min(axis_column - left_edge, right_edge - axis_column));
  if (!geometry.cone) return reach;
  return geometry.source_to_axis * reach /
         std::hypot(reach, geometry.source_to_axis + geometry.axis_to_detector);
}

Grid Beam::volume_grid(int size) const {
  double const voxel = sampling.factor;
  double const half = voxel * (size - 1) / 2;
  return {{-half, half, sampling.first_row + (voxel - 1) / 2},
          {0, 0, voxel},
          {0, -voxel, 0},
          {voxel, 0, 0},
          {sampling.rows, size, size}};
}

RowRange Beam::rows_read(Grid const& grid, double radius, std::span<Pose const> poses) const {
  Pose const any;  // The prism below looks the same from all round.
  if (!geometry.vectors) poses = {&any, 1};
  if (poses.empty()) return {0, sampling.rows};

  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  std::array heights{kInfinity, -kInfinity};
  double farthest = 0;
  for (int corner = 0; corner < 8; ++corner) {
    Vec3 const at = grid.position({(corner & 1) * (grid.shape.slices - 1.0),
                                   (corner >> 1 & 1) * (grid.shape.rows - 1.0),
                                   (corner >> 2) * (grid.shape.columns - 1.0)});
    heights = {std::min(heights[0], at.z), std::max(heights[1], at.z)};
    farthest = std::max(farthest, std::hypot(at.x, at.y));
  }

  // The image of a prism round the voxels lies between the images of its corners.
  constexpr int kSides = 16;
  double const reach = std::min(radius, farthest) / std::cos(std::numbers::pi / kSides);
  double low = kInfinity;
  double high = -kInfinity;
  for (Pose const& pose : poses) {
    Matrix34 const matrix = world_to_pixel(pose);
    for (int corner = 0; corner < 2 * kSides; ++corner) {
      double const angle = 2 * std::numbers::pi * corner / kSides;
      Vec3 const at{reach * std::cos(angle), reach * std::sin(angle), heights.at(corner / kSides)};
      double const w = matrix.term(2, at);
      if (w < 1e-3) return {0, sampling.rows};
      double const place = matrix.term(1, at) / w;
      low = std::min(low, place);
      high = std::max(high, place);
    }
  }
  auto const within = [&](double row) {
    return static_cast<int>(std::clamp<double>(row, 0, sampling.rows));
  };
  return {within(std::floor(low + 1e-6)), within(std::ceil(high - 1e-6) + 1)};
}

}  // namespace halfturn
