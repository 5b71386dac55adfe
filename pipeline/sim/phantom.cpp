#include "pipeline/sim/phantom.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "pipeline/core/error.h"

namespace halfturn {
namespace {

constexpr double squared(double value) { return value * value; }

/// The whole numbers in `[middle - reach, middle + reach]` and in `[0, count)`, end exclusive.
std::pair<int, int> covered(double middle, double reach, int count) {
  auto const clamp = [&](double at) { return static_cast<int>(std::clamp<double>(at, 0, count)); };
  return {clamp(std::ceil(middle - reach)), clamp(std::floor(middle + reach) + 1)};
}

/// A ray that passes the centre at distance s and height h crosses an ellipsoid of radii (a, b, c)
/// for a length of (2ab / w) sqrt(1 - (h / c)^2 - (s / w)^2), where w is its shadow's half-width.
void add_projection(Ellipsoid const& body, Exposure const& exposure, std::span<float> image) {
  DetectorGeometry const& detector = exposure.detector;
  double const angle = to_radians(exposure.angle_deg);
  double const relative = angle - to_radians(body.turn_deg);
  Vec3 const centre = body.centre_mm - exposure.centre_mm;
  Vec3 const radii = body.radii_mm;
  double const half_width = std::hypot(radii.x * std::cos(relative), radii.y * std::sin(relative));
  double const peak = body.mu_per_mm * 2 * radii.x * radii.y / half_width;
  double const middle =
      detector.axis() +
      (centre.x * std::cos(angle) + centre.y * std::sin(angle)) / detector.pixel_mm;
  double const reach = half_width / detector.pixel_mm;
  double const per_column = 1 / reach;
  auto const [first_row, end_row] = covered((centre.z - detector.row_z_mm(0)) / detector.pixel_mm,
                                            radii.z / detector.pixel_mm, detector.rows);
  for (int row = first_row; row < end_row; ++row) {
    double const section =
        std::max(0.0, 1 - squared((detector.row_z_mm(row) - centre.z) / radii.z));
    auto const [first, end] = covered(middle, reach * std::sqrt(section), detector.columns);
    float* const line = image.data() + std::int64_t{row} * detector.columns;
    for (int column = first; column < end; ++column) {
      auto const chord = static_cast<float>(section - squared((column - middle) * per_column));
      line[column] += static_cast<float>(peak) * std::sqrt(std::max(chord, 0.0f));
    }
  }
}

/// A step in the frame in which the body is the unit ball.
Vec3 in_radii(Ellipsoid const& body, Vec3 step) {
  double const cos = std::cos(to_radians(body.turn_deg));
  double const sin = std::sin(to_radians(body.turn_deg));
  return {(step.x * cos + step.y * sin) / body.radii_mm.x,
          (step.y * cos - step.x * sin) / body.radii_mm.y, step.z / body.radii_mm.z};
}

/// The rows (`axis` 1) or columns (0) that the shadow of a body's bounding box covers.
std::pair<int, int> shadow(Ellipsoid const& body, Vec3 centre, Matrix34 const& matrix,
                           std::size_t axis, int count) {
  if (body.radii_mm.z == kUnbounded) return {0, count};
  double const across = std::max(body.radii_mm.x, body.radii_mm.y);
  double low = kUnbounded;
  double high = -kUnbounded;
  for (int corner = 0; corner < 8; ++corner) {
    auto const side = [&](int bit) { return (corner >> bit & 1) * 2 - 1.0; };
    Vec3 const at = centre + Vec3{side(0) * across, side(1) * across, side(2) * body.radii_mm.z};
    double const depth = matrix.term(2, at);
    if (depth <= 0) return {0, count};
    low = std::min(low, matrix.term(axis, at) / depth);
    high = std::max(high, matrix.term(axis, at) / depth);
  }
  return covered((low + high) / 2, (high - low) / 2, count);
}

/// The exposure's rig in the simulation's millimetres.
Rig rig_mm(Exposure const& exposure) {
  DetectorGeometry const& detector = exposure.detector;
  Beam const beam{{0, 0, detector.rows, detector.columns, 1}, detector.axis(), detector.geometry};
  Rig const rig = beam.rig({to_radians(exposure.angle_deg), exposure.vectors});
  return {rig.cone,
          rig.cone ? detector.to_mm(rig.source) : rig.source,
          detector.to_mm(rig.first_pixel),
          detector.pixel_mm * rig.column_step,
          detector.pixel_mm * rig.row_step,
          detector.to_mm(rig.centre)};
}

/// The same rays, through the sample as it was before.
Rig undeformed(Rig const& rig, Deformation const& deformation, Vec3 centre_mm) {
  Vec3 const x = deformation.rows[0];
  Vec3 const y = deformation.rows[1];
  Vec3 const z = deformation.rows[2];
  auto const step = [&](Vec3 v) {
    return (1 / dot(x, cross(y, z))) * (v.x * cross(y, z) + v.y * cross(z, x) + v.z * cross(x, y));
  };
  auto const place = [&](Vec3 p) { return step(p + centre_mm - deformation.shift_mm); };
  return {rig.cone,
          rig.cone ? place(rig.source) : step(rig.source),
          place(rig.first_pixel),
          step(rig.column_step),
          step(rig.row_step),
          place(rig.centre)};
}

/// For any rays: `rig` has them in the body's frame, and `real` as long as they are. The line
/// p + t d is within the unit ball for a range of t that is 2 sqrt(|d|^2 - |p x d|^2) / |d|^2 long.
void add_projection(Ellipsoid const& body, DetectorGeometry const& detector, Rig const& rig,
                    Matrix34 const& matrix, Rig const& real, std::span<float> image) {
  Vec3 const centre = body.centre_mm;
  auto const [first_row, end_row] = shadow(body, centre, matrix, 1, detector.rows);
  auto const [first, end] = shadow(body, centre, matrix, 0, detector.columns);
  Rig const scaled{rig.cone, in_radii(body, rig.cone ? rig.source - centre : rig.source),
                   in_radii(body, rig.first_pixel - centre), in_radii(body, rig.column_step),
                   in_radii(body, rig.row_step)};
  for (int row = first_row; row < end_row; ++row) {
    for (int column = first; column < end; ++column) {
      Vec3 const d = scaled.ray(row, column);
      Vec3 const moment = cross(scaled.pixel(row, column), d);
      double const inside = dot(d, d) - dot(moment, moment);
      if (inside <= 0) continue;
      image[std::int64_t{row} * detector.columns + column] += static_cast<float>(
          body.mu_per_mm * 2 * std::sqrt(inside) / dot(d, d) * length(real.ray(row, column)));
    }
  }
}

void clear(std::span<float> image, DetectorGeometry const& detector) {
  if (std::ssize(image) != std::int64_t{detector.rows} * detector.columns) {
    fail(ErrorCode::kInvalidArgument, "{} values cannot hold a projection of {} x {} pixels",
         image.size(), detector.rows, detector.columns);
  }
  std::ranges::fill(image, 0.0f);
}

bool contains(Ellipsoid const& body, Vec3 point) {
  Vec3 const d = point - body.centre_mm;
  double const height = squared(d.z / body.radii_mm.z);
  double const reach = std::max(body.radii_mm.x, body.radii_mm.y);
  if (height > 1 || std::abs(d.x) > reach || std::abs(d.y) > reach) return false;
  Vec3 const scaled = in_radii(body, d);
  return dot(scaled, scaled) <= 1;
}

/// Scales bodies whose unit is the field of view's radius across, and half its height along z.
std::vector<Ellipsoid> fitted(std::vector<Ellipsoid> bodies, DetectorGeometry const& detector) {
  double const radius = std::max(detector.field_radius_px(), 0.5) * detector.pixel_mm;
  double const half_height = detector.height_mm() / 2;
  auto const scale = [&](Vec3 v) { return Vec3{v.x * radius, v.y * radius, v.z * half_height}; };
  for (Ellipsoid& body : bodies) {
    body.centre_mm = scale(body.centre_mm);
    body.radii_mm = scale(body.radii_mm);
    body.mu_per_mm /= radius;
  }
  return bodies;
}

std::vector<Ellipsoid> still_bodies() {
  return {{{0.02, -0.01, 0}, {0.78, 0.70, kUnbounded}, 0.4, 20},
          {{0.36, 0.22, -0.15}, {0.22, 0.13, 0.75}, 0.5, -35},
          {{-0.34, 0.20, 0.20}, {0.14, 0.24, 0.65}, -0.4, 15},
          {{-0.08, -0.42, -0.05}, {0.10, 0.10, 0.45}, 0.9},
          {{0.04, 0.47, 0.55}, {0.13, 0.07, 0.35}, 0.7, 60},
          {{0.03, 0.02, -0.60}, {0.11, 0.09, 0.30}, -0.25},
          {{0.58, -0.10, 0}, {0.035, 0.035, kUnbounded}, 1.0}};
}

}  // namespace

bool Phantom::present(Ellipsoid const& body, double half_turns) const {
  double const time = std::fmod(half_turns, period_half_turns_);
  return body.from_half_turn <= time && time < body.until_half_turn;
}

void Phantom::project(Exposure const& exposure, std::span<float> line_integrals) const {
  if (!exposure.detector.geometry.level()) {
    project(exposure, {}, line_integrals);
    return;
  }
  clear(line_integrals, exposure.detector);
  for (Ellipsoid const& body : bodies_) {
    if (present(body, exposure.half_turns)) add_projection(body, exposure, line_integrals);
  }
}

void Phantom::project(Exposure const& exposure, Deformation const& deformation,
                      std::span<float> line_integrals) const {
  clear(line_integrals, exposure.detector);
  Rig const real = rig_mm(exposure);
  Rig const rig = undeformed(real, deformation, exposure.centre_mm);
  Matrix34 const matrix = rig.world_to_pixel();
  auto const& [x, y, z] = deformation.rows;
  for (Ellipsoid body : bodies_) {
    if (!present(body, exposure.half_turns)) continue;
    body.mu_per_mm /= dot(x, cross(y, z));
    add_projection(body, exposure.detector, rig, matrix, real, line_integrals);
  }
}

double Phantom::attenuation(Vec3 point_mm, double half_turns) const {
  double sum = 0;
  for (Ellipsoid const& body : bodies_) {
    if (contains(body, point_mm) && present(body, half_turns)) sum += body.mu_per_mm;
  }
  return sum;
}

std::vector<float> Phantom::voxels(DetectorGeometry const& detector, Grid const& grid,
                                   double half_turns, int samples) const {
  auto const offset = [&](int i) { return (i + 0.5) / samples - 0.5; };
  auto const mean = [&](double slice, double row, double column) {
    double sum = 0;
    for (int i = 0; i < samples * samples; ++i) {
      VoxelPoint const point{slice, row + offset(i / samples), column + offset(i % samples)};
      sum += attenuation(detector.to_mm(grid.position(point)), half_turns);
    }
    return static_cast<float>(sum / (samples * samples));
  };
  std::vector<float> values;
  values.reserve(grid.shape.count());
  for (int slice = 0; slice < grid.shape.slices; ++slice) {
    for (int row = 0; row < grid.shape.rows; ++row) {
      for (int column = 0; column < grid.shape.columns; ++column) {
        values.push_back(mean(slice, row, column));
      }
    }
  }
  return values;
}

Phantom discs_phantom(DetectorGeometry const& detector) {
  return Phantom(fitted({{{-0.30, 0.22, 0}, {0.40, 0.40, kUnbounded}, 0.6},
                         {{0.46, 0.10, 0}, {0.22, 0.22, kUnbounded}, 1.0},
                         {{0.08, -0.56, 0}, {0.14, 0.14, kUnbounded}, 1.6}},
                        detector));
}

Phantom still_phantom(DetectorGeometry const& detector) {
  return Phantom(fitted(still_bodies(), detector));
}

Phantom changing_phantom(DetectorGeometry const& detector) {
  std::vector<Ellipsoid> bodies = still_bodies();
  bodies.push_back({{0.30, -0.36, 0.10}, {0.12, 0.12, 0.30}, 0.8, 0, 8, 24});
  bodies.push_back({{-0.42, -0.26, -0.12}, {0.12, 0.12, 0.30}, -0.4, 0, 16, 32});
  return Phantom(fitted(std::move(bodies), detector), 32);
}

Phantom spheres_phantom(DetectorGeometry const& detector) {
  std::vector<Ellipsoid> bodies = fitted({{{0.05, -0.02, 0}, {0.20, 0.20, 0.60}, 1.0},
                                          {{0.48, 0.20, 0.40}, {0.14, 0.14, 0.35}, 1.6},
                                          {{-0.36, 0.38, -0.40}, {0.16, 0.16, 0.35}, 0.7},
                                          {{-0.20, -0.55, 0.15}, {0.10, 0.10, 0.35}, 2.2}},
                                         detector);
  for (Ellipsoid& body : bodies) {
    double const radius = std::min(body.radii_mm.x, body.radii_mm.z);
    body.radii_mm = {radius, radius, radius};
  }
  return Phantom(std::move(bodies));
}

Phantom make_phantom(std::string_view name, DetectorGeometry const& detector) {
  if (name == "changing") return changing_phantom(detector);
  if (name == "still") return still_phantom(detector);
  if (name == "discs") return discs_phantom(detector);
  if (name == "spheres") return spheres_phantom(detector);
  fail(ErrorCode::kInvalidArgument, "there is no phantom \"{}\": choose from {}", name,
       fmt::join(kPhantomNames, ", "));
}

}  // namespace halfturn
