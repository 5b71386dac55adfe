#include "pipeline/batch/file_geometry.h"

#include <algorithm>
#include <cmath>

#include "pipeline/batch/tall/tall_scan.h"
#include "pipeline/core/error.h"
#include "pipeline/geometry/grid_slices.h"
#include "pipeline/geometry/orbit.h"
#include "pipeline/recon/direct/direct.h"
#include "pipeline/settings/resolve_geometry.h"
#include "pipeline/settings/tall.h"

namespace halfturn {

ProjectionRange projection_range(ScanInfo const& scan, FileJob const& job) {
  auto const all = static_cast<int>(scan.frames_of(FrameType::kProjection).size());
  int const end = job.end_projection.value_or(all);
  if (job.start_projection < 0 || job.start_projection >= end || end > all) {
    fail(ErrorCode::kInvalidArgument,
         "start-proj {} and end-proj {} do not choose a range of the file's {} projections",
         job.start_projection, end, all);
  }
  return {job.start_projection, end};
}

std::vector<int> chosen_projections(ScanInfo const& scan, FileJob const& job) {
  std::vector<int> const all = scan.frames_of(FrameType::kProjection);
  auto const [first, end] = projection_range(scan, job);
  std::vector<int> chosen(all.begin() + first, all.begin() + end);
  ViewWeighting const weighting{.blocked = job.settings.blocked_views};
  std::erase_if(chosen, [&](int frame) {
    if (std::ranges::binary_search(job.left_out, frame)) return true;
    if (weighting.blocked.empty()) return false;
    auto const number = std::ranges::lower_bound(all, frame) - all.begin();
    return weighting.blocks(pose_of(job.settings, number, scan.frames[frame].angle_deg).angle_rad);
  });
  if (chosen.empty()) fail(ErrorCode::kInvalidArgument, "blocked-views leaves no projection");
  return chosen;
}

std::vector<Pose> file_poses(ScanInfo const& scan, Settings const& settings,
                             std::span<int const> projections) {
  std::vector<int> const all = scan.frames_of(FrameType::kProjection);
  std::size_t const table = settings.vectors.size();
  if (settings.geometry == GeometryKind::kVector && (table == 0 || all.size() % table != 0)) {
    fail(ErrorCode::kInvalidArgument,
         "geometry vector needs vectors for the file's {} projections, or for a cycle that they "
         "repeat, but has {}",
         all.size(), table);
  }
  std::vector<Pose> poses;
  poses.reserve(projections.size());
  for (int const frame : projections) {
    auto const number = std::ranges::lower_bound(all, frame) - all.begin();
    poses.push_back(pose_of(settings, number, scan.frames[frame].angle_deg));
  }
  return poses;
}

ResolvedSettings resolve_file(FileJob const& job, ScanInfo const& scan, std::span<Pose const> poses,
                              DType default_precision, TallScan const* tall) {
  Settings settings = job.settings;
  settings.window_views.reset();
  settings.window_span_deg = is_short_scan(poses) ? 180 : 360;  // Only which it is matters.
  ResolvedSettings resolved = resolve(settings, scan.format, default_precision);
  if (job.conventions) resolved = job.conventions(resolved);
  if (!is_solver(resolved.volume.method)) require_orbit(resolved.beam, poses);
  if (tall != nullptr) resolve_helix(tall->helix, resolved);
  if (job.sweep && (tall != nullptr || !resolved.beam.geometry.level())) {
    Grid& grid = resolved.volume.grid;
    int const slices = grid.shape.slices;
    int const slice = std::clamp(static_cast<int>(job.sweep_height * slices), 0, slices - 1);
    grid = slices_of(grid, slice, 1);
  }
  return resolved;
}

FileSweep file_sweep(FileJob const& job, ResolvedSettings const& resolved) {
  if (!job.sweep) return {};
  Beam const& beam = resolved.beam;
  FileSweep sweep{
      .values = job.sweeps_lamino_angle
                    ? trial_lamino_angles(*job.sweep, job.settings.lamino_angle_deg, beam.geometry)
                    : trial_axes(*job.sweep, beam.axis_column, resolved.filter.sampling),
      .row = beam.geometry.level() && !resolved.volume.helix
                 ? job.settings.start_row
                 : std::max(0, static_cast<int>(std::floor(resolved.volume.grid.origin.z)))};
  for (double const value : sweep.values) {
    Beam& trial = sweep.beams.emplace_back(beam);
    if (job.sweeps_lamino_angle) {
      trial.geometry.lamino_rad = to_radians(value);
    } else {
      trial.axis_column = value;
    }
  }
  return sweep;
}

}  // namespace halfturn
