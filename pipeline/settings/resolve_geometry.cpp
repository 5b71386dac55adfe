#include "pipeline/settings/resolve_geometry.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numbers>
#include <vector>

#include "pipeline/core/error.h"
#include "pipeline/geometry/grid_slices.h"
#include "pipeline/geometry/orbit.h"
#include "pipeline/recon/direct/direct.h"
#include "pipeline/settings/setting_error.h"
#include "pipeline/settings/tall.h"

namespace halfturn {
namespace {

constexpr int kMaxEdge = 32768;

std::vector<Pose> table_poses(Settings const& settings) {
  std::vector<Pose> poses;
  if (settings.geometry != GeometryKind::kVector) return poses;
  poses.reserve(settings.vectors.size());
  for (RigVectors const& vectors : settings.vectors) poses.push_back({angle_of(vectors), vectors});
  return poses;
}

/// The mean column of the volume's middle, from the point that the vectors give.
double axis_offset(Settings const& settings) {
  if (settings.geometry != GeometryKind::kVector) return 0;
  double mean = 0;
  for (RigVectors const& vectors : settings.vectors) {
    mean += bare_rig(vectors, diverges(settings)).world_to_pixel().rows[0][3] /
            static_cast<double>(settings.vectors.size());
  }
  return mean;
}

/// A raw pixel's width as the sample sees it, in millimetres. 0: not known.
double pixel_at_axis_mm(Settings const& settings) {
  double const pixel = settings.pixel_size_um / 1000;
  if (settings.geometry == GeometryKind::kParallel) return pixel;
  if (settings.geometry == GeometryKind::kCone) {
    double const to_axis = settings.source_to_axis_mm.value();
    return pixel * to_axis / (to_axis + settings.axis_to_detector_mm.value());
  }
  if (settings.vectors.empty()) return settings.voxel_size_um.value() / 1000;
  double sum = 0;
  for (RigVectors const& vectors : settings.vectors) {
    Rig const rig = bare_rig(vectors, diverges(settings));
    sum += length(rig.column_step) * rig.reduction();
  }
  return sum / static_cast<double>(settings.vectors.size());
}

Geometry geometry_of(Settings const& settings, FrameFormat const& format, double voxel_mm) {
  Geometry geometry{.cone = diverges(settings), .central_row = (format.rows - 1) / 2.0};
  if (settings.geometry == GeometryKind::kVector) {
    geometry.vectors = true;
    geometry.voxel_mm = voxel_mm;
    geometry.axis_to_middle = -axis_offset(settings);
    geometry.table_hash =
        std::hash<std::string_view>{}({reinterpret_cast<char const*>(settings.vectors.data()),
                                       settings.vectors.size() * sizeof(RigVectors)});
    return geometry;
  }
  geometry.central_row = settings.central_row.value_or(geometry.central_row);
  geometry.lamino_rad = to_radians(settings.lamino_angle_deg);
  geometry.roll_rad = to_radians(settings.detector_roll_deg);
  if (!geometry.cone) return geometry;
  geometry.pixel = settings.pixel_size_um / 1000 / voxel_mm;
  geometry.source_to_axis = settings.source_to_axis_mm.value() / voxel_mm;
  geometry.axis_to_detector = settings.axis_to_detector_mm.value() / voxel_mm;
  geometry.tilt_rad = to_radians(settings.detector_tilt_deg);
  geometry.yaw_rad = to_radians(settings.detector_yaw_deg);
  return geometry;
}

/// How near the rays of the outermost columns come to the middle of the volume, in any view. Not
/// positive where some view misses that point, or there is none.
double clear_radius(Beam const& beam, std::span<Pose const> poses) {
  double radius = poses.empty() ? 0 : std::numeric_limits<double>::infinity();
  for (Pose const& pose : poses) {
    auto const [column, row, depth] = beam.world_to_pixel(pose).rows;
    // The rays of a column make the plane on which column - edge * depth is 0.
    auto const beyond = [&, column = column, depth = depth](double edge) {
      Vec3 const normal =
          Vec3{column[0], column[1], column[2]} - edge * Vec3{depth[0], depth[1], depth[2]};
      return (normal.z * beam.geometry.central_row + column[3] - edge * depth[3]) / length(normal);
    };
    radius = std::min({radius, beyond(-0.5), -beyond(beam.sampling.columns - 0.5)});
  }
  return radius;
}

int voxels_along(double count) {
  if (count > kMaxEdge) {
    refuse_setting(
        "voxel-size",
        "the volume would be {:.0f} voxels across, over the limit of {}: raise voxel-size, which "
        "is "
        "in micrometres",
        count, kMaxEdge);
  }
  return std::max(1, static_cast<int>(std::lround(count)));
}

/// What the crop sees of the axis. `scale` is a raw pixel at the axis, in voxels.
Grid grid_of(Settings const& settings, Beam const& beam, double scale) {
  Sampling const& crop = beam.sampling;
  Geometry const& geometry = beam.geometry;
  double const width = settings.scan_type == ScanType::kOffsetAxis
                           ? 2 * beam.field_of_view_radius() / crop.factor
                           : crop.columns * scale;
  Grid grid = beam.volume_grid(settings.slice_size ? *settings.slice_size : voxels_along(width));

  double const stretch = scale / std::cos(geometry.lamino_rad);
  // Slices are added in pairs, so that they stay where they were as lamino-angle changes.
  double const more =
      crop.rows * (stretch - scale) + rise_of(beam, table_poses(settings)) / crop.factor;
  int const slices =
      crop.rows == 1 ? 1 : voxels_along(crop.rows * scale + 2 * std::round(more / 2));
  double const crop_middle = crop.first_row + (crop.rows * crop.factor - 1) / 2.0;
  double const middle = geometry.central_row +
                        (geometry.vectors ? 0 : (crop_middle - geometry.central_row) * stretch);
  grid.origin.z = middle - crop.factor * (slices - 1) / 2.0;
  grid.shape.slices = slices;
  if (geometry.lamino_rad == 0) return grid;

  int const first = settings.lamino_start_row / crop.factor;
  int const end =
      settings.lamino_end_row < 0 ? slices : ceil_div(settings.lamino_end_row, crop.factor);
  if (first >= slices || end > slices) {
    refuse_setting(
        "lamino-start-row",
        "lamino-start-row {} and lamino-end-row {} do not lie within the {} slices that there are",
        settings.lamino_start_row, settings.lamino_end_row, slices * crop.factor);
  }
  return slices_of(grid, first, end - first);
}

/// Whether the window may hold less than a turn. Only a level cone has Parker's weights, and an
/// offset detector needs its whole turn.
bool may_be_short(Settings const& settings, Geometry const& geometry, std::span<Pose const> table) {
  if (!geometry.cone || geometry.lamino_rad != 0 || settings.scan_type == ScanType::kOffsetAxis) {
    return false;
  }
  if (settings.window_span_deg) return *settings.window_span_deg < 360;
  return settings.window_views || (!table.empty() && is_short_scan(table));
}

/// Half a turn, and the angle of the fan that covers the field of view.
double short_arc_rad(Beam const& beam, std::span<Pose const> table) {
  if (beam.geometry.vectors && table.empty()) return std::numbers::pi;
  Rig const rig = beam.rig(table.empty() ? Pose{} : table.front());
  double const sine = beam.field_of_view_radius() / length(rig.source - rig.centre);
  return std::numbers::pi + 2 * std::asin(std::min(sine, 1.0));
}

}  // namespace

bool is_level(Settings const& settings) {
  return settings.geometry == GeometryKind::kParallel && settings.lamino_angle_deg == 0;
}

bool diverges(Settings const& settings) {
  return settings.geometry == GeometryKind::kCone ||
         (settings.geometry == GeometryKind::kVector && settings.vector_beam == VectorBeam::kCone);
}

double usual_span_deg(Settings const& settings) {
  bool const leans =
      settings.geometry == GeometryKind::kVector
          ? std::ranges::any_of(settings.vectors,
                                [](RigVectors const& view) {
                                  return std::abs(view[2]) > 0.02 * std::hypot(view[0], view[1]);
                                })
          : settings.lamino_angle_deg != 0;
  return leans || diverges(settings) || settings.scan_type == ScanType::kOffsetAxis ? 360 : 180;
}

double usual_axis(Settings const& settings, FrameFormat const& format) {
  return (format.columns - 1) / 2.0 + axis_offset(settings);
}

void resolve_geometry(Settings const& settings, ResolvedSettings& resolved) {
  require_small_rise(settings, resolved);
  if (is_level(settings)) return;
  double const pixel_mm = pixel_at_axis_mm(settings);
  bool const chosen = settings.voxel_size_um && settings.geometry != GeometryKind::kParallel;
  double const voxel_mm = chosen ? *settings.voxel_size_um / 1000 : pixel_mm;
  double const scale = chosen ? pixel_mm / voxel_mm : 1;
  std::vector<Pose> const table = table_poses(settings);

  Beam& beam = resolved.beam;
  beam.geometry = geometry_of(settings, resolved.filter.raw, voxel_mm);
  if (beam.geometry.vectors) {
    double const radius = clear_radius(beam, table);
    beam.geometry.field_radius =
        radius > 0 ? radius : scale * beam.sampling.columns * beam.sampling.factor / 2;
  }
  resolved.volume.grid = grid_of(settings, beam, scale);
  if (voxel_mm > 0) {
    resolved.volume.options.pixel_length = voxel_mm;
    resolved.unit = kPerMillimetre;
    resolved.voxel_size_um = 1000 * voxel_mm * beam.sampling.factor;
  }

  Method& method = resolved.volume.method;
  if (!table.empty() && method == Method::kDirect) require_orbit(beam, table);
  if (!table.empty() && method == Method::kAuto && !orbit_obstacle(beam, table).empty()) {
    method = Method::kSirt;
  }

  bool const short_scan = may_be_short(settings, beam.geometry, table);
  resolved.weighting.whole_turn = usual_span_deg(settings) == 360;
  if (short_scan) resolved.weighting.short_scan_rad = short_arc_rad(beam, table);
  if (beam.geometry.cone) resolved.filter.cone = {beam.axis_column, beam.geometry, short_scan};
}

Pose pose_of(Settings const& settings, std::uint64_t number, double angle_deg,
             std::optional<RigVectors> const& stated) {
  Pose pose{to_radians(std::fmod(angle_deg, 360))};
  if (settings.geometry != GeometryKind::kVector) return pose;
  if (stated) {
    if (fault_of(*stated, diverges(settings)).empty()) pose.vectors = stated;
  } else if (!settings.vectors.empty()) {
    pose.vectors = settings.vectors[number % settings.vectors.size()];
  }
  if (pose.vectors) pose.angle_rad = angle_of(*pose.vectors);
  return pose;
}

std::string pose_fault(Settings const& settings, FrameHeader const& header) {
  if (!header.vectors) {
    return settings.vectors.empty() ? "has no vectors, and the settings have none either" : "";
  }
  if (header.vectors->parallel == diverges(settings)) {
    return fmt::format("needs vector-beam {}", diverges(settings) ? "parallel" : "cone");
  }
  std::string_view const fault = fault_of(header.vectors->numbers, diverges(settings));
  return fault.empty() ? "" : fmt::format("has vectors in which {}", fault);
}

}  // namespace halfturn
