#pragma once

#include <span>
#include <string>
#include <string_view>

#include "pipeline/geometry/beam.h"

// What a set of poses amounts to.

namespace halfturn {

/// The angle of the circular scan's view that looks from the same side.
double angle_of(RigVectors const& vectors);

/// In millimetres, with the point that the vectors give as pixel (0, 0).
Rig bare_rig(RigVectors const& vectors, bool cone);

/// Why the vectors describe no view. Empty where they do.
std::string_view fault_of(RigVectors const& vectors, bool cone);

/// The shortest arc that holds some angles.
struct Arc {
  double first_rad = 0;
  double length_rad = 0;

  /// How far `angle_rad` lies beyond the first. Rounding may make that slightly negative.
  double along(double angle_rad) const;
};

Arc arc_of(std::span<Pose const> poses);

/// Whether the poses leave out more of the turn than a few lost frames would.
bool is_short_scan(std::span<Pose const> poses);

/// How many unbinned voxels higher than one view's a volume must be to hold all that a vector
/// geometry's views see as they move along the z axis. 0 where they keep their height.
double rise_of(Beam const& beam, std::span<Pose const> poses);

/// Why filtered backprojection cannot invert a vector geometry's views, which must circle the z
/// axis with their rows along the way. Empty where it can, and in any other geometry.
std::string orbit_obstacle(Beam const& beam, std::span<Pose const> poses);

}  // namespace halfturn
