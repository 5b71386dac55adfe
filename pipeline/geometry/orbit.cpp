#include "pipeline/geometry/orbit.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <vector>

#include "pipeline/geometry/arc_weights.h"

namespace halfturn {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

// What counts as an orbit. A calibrated stage strays from a circle by far less.
constexpr int kLeastDirections = 12;
constexpr double kMostRowSlantDeg = 10;
constexpr double kMostElevationSpreadDeg = 3;
constexpr double kMostRadiusSpread = 0.1;
constexpr double kMostRiseVoxels = 2;
constexpr double kMostShakeVoxels = 32;

/// Within a turn, and rising.
std::vector<double> sorted_angles(std::span<Pose const> poses) {
  std::vector<double> angles;
  angles.reserve(poses.size());
  for (Pose const& pose : poses) angles.push_back(within_turn(pose.angle_rad));
  std::ranges::sort(angles);
  return angles;
}

/// Sources that stand still count once, however their calibration jitters.
int count_directions(std::span<Pose const> poses) {
  int count = 0;
  double last = -kTurn;
  for (double const angle : sorted_angles(poses)) {
    if (angle - last < to_radians(0.5)) continue;
    last = angle;
    ++count;
  }
  return count;
}

}  // namespace

double angle_of(RigVectors const& vectors) { return std::atan2(vectors[0], -vectors[1]); }

Rig bare_rig(RigVectors const& vectors, bool cone) {
  return Beam{{}, 0, {.cone = cone, .vectors = true}}.rig({0, vectors});
}

std::string_view fault_of(RigVectors const& vectors, bool cone) {
  if (!std::ranges::all_of(vectors, [](double value) { return std::abs(value) < 1e9; })) {
    return "a number is not finite, or is absurdly large";
  }
  Rig const rig = bare_rig(vectors, cone);
  auto const apart = [](Vec3 a, Vec3 b, double product) {
    return std::abs(product) > 1e-6 * length(a) * length(b);
  };
  Vec3 const normal = cross(rig.column_step, rig.row_step);
  if (!apart(rig.column_step, rig.row_step, length(normal))) {
    return "the steps to the next column and row are zero or parallel";
  }
  Vec3 const ray = rig.ray(0, 0);
  if (!apart(ray, normal, dot(ray, normal))) {
    return cone ? "the source lies in the detector's plane" : "the rays do not cross the detector";
  }
  if (rig.reduction() < 1e-6) return "the middle of the volume is not in front of the source";
  return {};
}

double Arc::along(double angle_rad) const {
  return std::remainder(angle_rad - first_rad - length_rad / 2, kTurn) + length_rad / 2;
}

Arc arc_of(std::span<Pose const> poses) {
  std::vector<double> const angles = sorted_angles(poses);
  if (angles.empty()) return {};
  Arc arc{angles.front(), angles.back() - angles.front()};
  for (std::size_t i = 1; i < angles.size(); ++i) {
    double const without_gap = kTurn - (angles[i] - angles[i - 1]);
    if (without_gap < arc.length_rad) arc = {angles[i], without_gap};
  }
  return arc;
}

bool is_short_scan(std::span<Pose const> poses) {
  double const gap = kTurn - arc_of(poses).length_rad;
  return gap > std::max(to_radians(5), 3.5 * usual_step(sorted_angles(poses)));
}

double rise_of(Beam const& beam, std::span<Pose const> poses) {
  if (!beam.geometry.vectors || poses.empty()) return 0;
  std::vector<double> heights;
  heights.reserve(poses.size());
  for (Pose const& pose : poses) {
    // Where the ray to the detector's middle passes the z axis.
    Rig const rig = bare_rig(pose.vectors.value(), beam.geometry.cone);
    Vec3 const ray = rig.ray(0, 0);
    double const level = ray.x * ray.x + ray.y * ray.y;
    if (level < 1e-6 * dot(ray, ray)) return 0;
    Vec3 const from = rig.first_pixel;
    heights.push_back(from.z - ray.z * (from.x * ray.x + from.y * ray.y) / level);
  }
  auto const [lowest, highest] = std::ranges::minmax(heights);
  // A stage that shakes or runs out comes back, and stays well within the view.
  std::ptrdiff_t const some = (std::ssize(heights) + 7) / 8;
  double const drift = (std::accumulate(heights.end() - some, heights.end(), 0.0) -
                        std::accumulate(heights.begin(), heights.begin() + some, 0.0)) /
                       some;
  if (std::abs(drift) <= kMostRiseVoxels * beam.geometry.voxel_mm &&
      highest - lowest <= kMostShakeVoxels * beam.geometry.voxel_mm) {
    return 0;
  }
  return 2 * std::max(-lowest, highest) / beam.geometry.voxel_mm;
}

std::string orbit_obstacle(Beam const& beam, std::span<Pose const> poses) {
  if (!beam.geometry.vectors) return {};
  if (int const directions = count_directions(poses); directions < kLeastDirections) {
    return fmt::format("the views come from only {} direction{} round the z axis", directions,
                       directions == 1 ? "" : "s");
  }
  std::vector<double> elevations;
  std::vector<double> distances;
  for (Pose const& pose : poses) {
    Rig const rig = beam.rig(pose);
    // A step towards the source, as a yawed detector's columns take, keeps a row level.
    Vec3 const up = cross(rig.tangent(), rig.central_ray());
    double const slant = to_degrees(std::atan2(std::abs(dot(rig.column_step, up)),
                                               std::abs(dot(rig.column_step, rig.tangent()))));
    if (std::isnan(slant) || slant > kMostRowSlantDeg) {
      return fmt::format("the detector's rows are more than {} degrees from level in some views",
                         kMostRowSlantDeg);
    }
    elevations.push_back(to_degrees(std::asin(rig.central_ray().z)));
    distances.push_back(rig.cone ? length(rig.source - rig.centre) : 1);
  }
  auto const [lowest, highest] = std::ranges::minmax(elevations);
  if (highest - lowest > kMostElevationSpreadDeg) {
    return fmt::format("the source rises and falls by {:.3g} degrees", highest - lowest);
  }
  if (rise_of(beam, poses) > 0) return "the views move along the z axis, as in a helix";
  auto const [nearest, farthest] = std::ranges::minmax(distances);
  if (farthest > (1 + kMostRadiusSpread) * nearest) {
    return fmt::format("the source's distance varies by {:.0f}%", 100 * (farthest / nearest - 1));
  }
  return {};
}

}  // namespace halfturn
