#pragma once

#include <array>
#include <cmath>
#include <numbers>

#include "pipeline/core/extent.h"

namespace halfturn {

constexpr double to_radians(double degrees) { return degrees * std::numbers::pi / 180; }
constexpr double to_degrees(double radians) { return radians * 180 / std::numbers::pi; }

/// From 0 up to the period.
inline double within_period(double angle_rad, double period_rad) {
  return angle_rad - period_rad * std::floor(angle_rad / period_rad);
}
inline double within_turn(double angle_rad) {
  return within_period(angle_rad, 2 * std::numbers::pi);
}

/// A point or step in the sample's frame, in unbinned voxels, which in a parallel beam are raw
/// detector pixels. `x` and `y` count from the rotation axis, and `z` is the raw detector row.
/// Crop, binning and shards never change these.
struct Vec3 {
  double x = 0;
  double y = 0;
  double z = 0;

  bool operator==(Vec3 const&) const = default;
};

constexpr Vec3 operator+(Vec3 a, Vec3 b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
constexpr Vec3 operator-(Vec3 a, Vec3 b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
constexpr Vec3 operator*(double s, Vec3 a) { return {s * a.x, s * a.y, s * a.z}; }
constexpr double dot(Vec3 a, Vec3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
constexpr Vec3 cross(Vec3 a, Vec3 b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}
inline double length(Vec3 a) { return std::sqrt(dot(a, a)); }
inline Vec3 unit(Vec3 a) { return (1 / length(a)) * a; }

/// A place in a volume, in fractional voxels. Voxel centres lie on whole numbers.
struct VoxelPoint {
  double slice = 0;
  double row = 0;
  double column = 0;

  bool operator==(VoxelPoint const&) const = default;
};

/// A plane of pixels in a volume's voxel coordinates. Pixel (r, c) has its centre at
/// `origin + r * row_step + c * column_step`.
struct Plane {
  VoxelPoint origin;
  VoxelPoint row_step;
  VoxelPoint column_step;
  int rows = 0;
  int columns = 0;

  bool operator==(Plane const&) const = default;
};

/// Regularly spaced voxel centres in the sample's frame. A slice is a grid one voxel thick.
struct Grid {
  Vec3 origin;  ///< The centre of voxel (0, 0, 0).
  Vec3 slice_step;
  Vec3 row_step;
  Vec3 column_step;
  Extent3 shape;

  Vec3 position(VoxelPoint voxel) const { return origin + displacement(voxel); }
  Vec3 displacement(VoxelPoint step) const {
    return step.slice * slice_step + step.row * row_step + step.column * column_step;
  }

  Grid part(Box const& box) const;
  Grid part(Plane const& plane) const;

  /// One voxel for each whole block of `factor` cubed. A remainder is left out, except that an
  /// edge shorter than `factor` still gets one voxel.
  Grid binned(int factor) const;

  bool operator==(Grid const&) const = default;
};

/// A place on a detector, in fractional pixels.
struct Pixel {
  double row = 0;
  double column = 0;
};

/// Maps homogeneous coordinates to `(w * detector column, w * detector row, w)`.
struct Matrix34 {
  std::array<std::array<double, 4>, 3> rows{};

  /// One of those three, for a point.
  double term(std::size_t row, Vec3 point) const {
    return dot({rows[row][0], rows[row][1], rows[row][2]}, point) + rows[row][3];
  }
  Pixel pixel_of(Vec3 point) const;
};

/// Turns a map from `(x, y, z, 1)` into one from the grid's `(column, row, slice, 1)`.
Matrix34 operator*(Matrix34 const& world_to_pixel, Grid const& grid);

}  // namespace halfturn
