#include "pipeline/recon/direct/direct.h"

#include <algorithm>
#include <stdexcept>
#include <utility>
#include <vector>

#include "pipeline/compute/kernels/storage_type.h"
#include "pipeline/core/error.h"
#include "pipeline/geometry/orbit.h"

namespace halfturn {
namespace {

ViewLayout coarse_layout(ViewLayout const& layout, int factor) {
  return {ceil_div(layout.rows, factor), ceil_div(layout.columns, factor), layout.precision};
}

/// Makes row `axis` of a matrix count blocks of `factor` pixels.
void coarsen(Matrix34& matrix, std::size_t axis, int factor) {
  for (std::size_t i = 0; i < 4; ++i) {
    double& term = matrix.rows.at(axis).at(i);
    term = (term - (factor - 1) / 2.0 * matrix.rows[2].at(i)) / factor;
  }
}

}  // namespace

std::vector<PosedView> posed_views(FilteredViews const& input, ReconOptions const& options) {
  if (input.helix) throw std::logic_error("the views of a helix have not been levelled");
  Beam const& beam = input.beam;
  double const scale = attenuation_scale(input, options);
  std::vector<PosedView> views;
  views.reserve(input.views.size());
  for (WeightedView const& view : input.views) {
    // The ramp filter took a column to be as wide as a binned voxel.
    double const width =
        beam.geometry.level() ? 1 : beam.rig(view.pose()).column_width() / beam.sampling.factor;
    views.push_back(
        {view.pixels, beam.world_to_pixel(view.pose()), view.weight_rad * scale / width});
  }
  return views;
}

void backproject(Queue& queue, FilteredViews const& input, Grid const& grid,
                 ReconOptions const& options, VoxelOutput const& output) {
  queue.backproject({input.layout(), posed_views(input, options), grid, output,
                     options.interpolation, mask_radius(input.beam, options),
                     input.beam.geometry.cone});
}

FilteredViews bin_views(Queue& queue, FilteredViews views, ViewBinning const& binning,
                        ViewLayout const& layout, std::byte* to) {
  with_storage_type(layout.precision, [&]<class T>(T) {
    for (std::span rest(views.views); !rest.empty();) {
      BinViews<T> kernel{{}, views.layout(), to, layout.bytes(), layout, binning};
      int const count = std::min(kMaxPassViews, static_cast<int>(rest.size()));
      for (int i = 0; i < count; ++i, to += layout.bytes()) {
        kernel.views[i] = std::exchange(rest[i].pixels, to);
      }
      queue.map({count, layout.groups(), layout.columns}, kernel);
      rest = rest.subspan(count);
    }
  });
  return views;
}

std::size_t coarse_view_bytes(ViewLayout const& layout, int factor) {
  return coarse_layout(layout, factor).bytes();
}

void backproject_coarse(Queue& queue, FilteredViews const& input, int factor, std::byte* scratch,
                        Grid const& grid, ReconOptions const& options, VoxelOutput const& output) {
  ViewLayout const layout = coarse_layout(input.layout(), factor);
  int const row_factor = std::min(factor, input.layout().rows);  // A fan beam has one row.
  std::vector<PosedView> views = posed_views(
      bin_views(queue, input, {0, row_factor, factor, options.tapered_bins}, layout, scratch),
      options);
  for (PosedView& view : views) {
    coarsen(view.world_to_pixel, 0, factor);
    coarsen(view.world_to_pixel, 1, row_factor);
  }
  queue.backproject({layout, views, grid, output, options.interpolation,
                     mask_radius(input.beam, options), input.beam.geometry.cone});
}

bool suits_fourier(Geometry const& geometry) {
  return !geometry.cone && !geometry.vectors && geometry.roll_rad == 0;
}

void require_method_for_oblique_rays(Method method, Geometry const& geometry) {
  if (method != Method::kLogPolar && (method != Method::kFourier || suits_fourier(geometry)))
    return;
  fail(ErrorCode::kInvalidArgument,
       "reconstruction-algorithm {} needs geometry parallel without {}: use linerec, or tv, sirt, "
       "mlem or cgls",
       kMethodNames.at(static_cast<std::size_t>(method)),
       method == Method::kFourier ? "detector-roll" : "lamino-angle");
}

void require_orbit(Beam const& beam, std::span<Pose const> poses) {
  if (std::string const obstacle = orbit_obstacle(beam, poses); !obstacle.empty()) {
    fail(ErrorCode::kFailedPrecondition,
         "linerec, which slices and monitors use too, needs an orbit, but {}: make a volume with "
         "reconstruction-algorithm tv, sirt, mlem or cgls",
         obstacle);
  }
}

void require_orbit(FilteredViews const& input) {
  if (input.beam.geometry.vectors) require_orbit(input.beam, input.poses());
}

}  // namespace halfturn
