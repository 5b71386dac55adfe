#pragma once

#include <algorithm>
#include <optional>
#include <span>

#include "pipeline/geometry/beam.h"

namespace halfturn {

/// A detector in its beam. Simulations measure the sample's frame in millimetres: `x` and
/// `y` count from the rotation axis, and `z` from the middle row, growing with the row number.
struct DetectorGeometry {
  int rows = 16;
  int columns = 128;
  double pixel_mm = 0.01;             ///< As the sample sees it: the unit of `geometry`.
  std::optional<double> axis_column;  ///< The default is the middle.
  Geometry geometry{};

  double axis() const { return axis_column.value_or((columns - 1) / 2.0); }
  /// From the axis to the nearer edge.
  double field_radius_px() const { return std::min(axis(), columns - 1 - axis()) + 0.5; }
  double height_mm() const { return rows * pixel_mm; }
  double row_z_mm(double row) const { return (row - (rows - 1) / 2.0) * pixel_mm; }

  /// A point of a reconstruction's `Grid`, which is in raw pixels, in millimetres.
  Vec3 to_mm(Vec3 pixels) const {
    return {pixels.x * pixel_mm, pixels.y * pixel_mm, row_z_mm(pixels.z)};
  }
};

/// How and when one projection is taken.
struct Exposure {
  DetectorGeometry detector;
  double angle_deg = 0;
  double half_turns = 0;  ///< The simulation's time: how far the stage has turned since the start.
  Vec3 centre_mm;         ///< The point of the sample that a stage holds at the origin.
  std::optional<RigVectors> vectors;  ///< In a vector geometry.
};

/// What stands in the beam.
class Sample {
 public:
  virtual ~Sample() = default;

  /// Writes the attenuation integrated along the ray through each pixel's centre, `[row][column]`.
  /// Several threads may call it at once.
  virtual void project(Exposure const& exposure, std::span<float> line_integrals) const = 0;
};

}  // namespace halfturn
