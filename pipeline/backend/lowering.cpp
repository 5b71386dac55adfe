#include "pipeline/backend/lowering.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "pipeline/core/error.h"

namespace halfturn {
namespace {

// Within these, a tile's coordinates stay exact as float and whole columns fit an int.
constexpr double kFarthestOrigin = 1e8;
constexpr double kLongestStep = 1e4;

bool within(Vec3 v, double limit) {
  return std::abs(v.x) <= limit && std::abs(v.y) <= limit && std::abs(v.z) <= limit;
}

bool near(double a, double b) { return std::abs(a - b) < 1e-9; }

void validate(Backprojection const& work) {
  Grid const& grid = work.grid;
  if (!within(grid.origin, kFarthestOrigin) || !within(grid.slice_step, kLongestStep) ||
      !within(grid.row_step, kLongestStep) || !within(grid.column_step, kLongestStep)) {
    fail(ErrorCode::kInvalidArgument,
         "the plane must be finite, begin within {:g} pixels of the axis, and step by at most {:g}",
         kFarthestOrigin, kLongestStep);
  }
  for (PosedView const& view : work.views) {
    auto const& [column, row, depth] = view.world_to_pixel.rows;
    if (column[2] != 0 || row != work.views[0].world_to_pixel.rows[1] ||
        depth != std::array<double, 4>{0, 0, 0, 1}) {
      fail(ErrorCode::kInvalidArgument, "only parallel, level rays can be backprojected");
    }
  }
}

/// Tensor cores take weights as float16, in which 1 is exact. Most views have the median weight.
double usual_weight(std::span<PosedView const> views) {
  std::vector<double> weights;
  weights.reserve(views.size());
  for (PosedView const& view : views) weights.push_back(std::abs(view.weight));
  if (weights.empty()) return 1;
  double const largest = *std::max_element(weights.begin(), weights.end());
  auto const middle = weights.begin() + static_cast<std::ptrdiff_t>(weights.size() / 2);
  std::nth_element(weights.begin(), middle, weights.end());
  return largest > 0 ? std::max(*middle, largest / 4096) : 1;
}

Matrix34 first_pose(Backprojection const& work) {
  return work.views.empty() ? Matrix34{} : work.views[0].world_to_pixel;
}

bool is_stack(Backprojection const& work, Grid const& grid) {
  auto const [per_column, per_row, per_slice, origin] = (first_pose(work) * grid).rows[1];
  return grid.shape.slices > 1 && near(per_column, 0) && near(per_row, 0) &&
         near(std::abs(per_slice), 1) && near(origin, std::round(origin)) &&
         near(grid.slice_step.x, 0) && near(grid.slice_step.y, 0);
}

void lower_part(Backprojection const& work, Grid const& grid, void* voxels, std::vector<Ray>& rays,
                LoweredKernel const& kernel) {
  bool const nearest = work.interpolation == Interpolation::kNearest;
  double const scale = usual_weight(work.views);
  rays.clear();
  for (PosedView const& view : work.views) {
    auto const [per_column, per_row, per_slice, origin] = (view.world_to_pixel * grid).rows[0];
    auto const weight = static_cast<float>(view.weight / scale);
    rays.push_back({view.pixels,
                    {nearest ? origin + 0.5 : origin, per_row, per_column},
                    weight,
                    nearest ? 0 : weight});
  }

  auto const [per_column, per_row, per_slice, origin] = (first_pose(work) * grid).rows[1];
  Form form = near(per_column, 0) && near(per_row, 0) ? Form::kLevel : Form::kTilted;
  if (grid.shape.slices > 1) form = Form::kStack;
  kernel(form,
         {.layout = work.layout,
          .shape = grid.shape,
          .mask = CircleMask::of(grid, work.mask_radius),
          .row = {form == Form::kStack ? std::round(origin) : origin, per_row, per_column},
          .row_step = per_slice < 0 ? -1 : 1,
          .nearest = nearest,
          .scale = static_cast<float>(scale),
          .voxels = voxels,
          .half_output = work.output.dtype == DType::kFloat16,
          .accumulate = work.output.accumulate},
         rays);
}

}  // namespace

void lower(Backprojection const& work, std::vector<Ray>& rays, LoweredKernel const& kernel) {
  validate(work);
  Grid const& grid = work.grid;
  if (grid.shape.count() <= 0) return;
  if (is_stack(work, grid)) {
    lower_part(work, grid, work.output.voxels, rays, kernel);
    return;
  }
  auto const [slices, rows, columns] = grid.shape;
  for (int slice = 0; slice < slices; ++slice) {
    Grid const plane = grid.part(Box{{slice, 0, 0}, {1, rows, columns}});
    // An upright plane is a stack of slices one row high, with the same layout in memory.
    Grid const upright{plane.origin, plane.row_step, {}, plane.column_step, {rows, 1, columns}};
    auto* voxels = static_cast<std::byte*>(work.output.voxels) +
                   grid.shape.offset({slice, 0, 0}) * size_of(work.output.dtype);
    lower_part(work, is_stack(work, upright) ? upright : plane, voxels, rays, kernel);
  }
}

double widest_span(std::span<Ray const> rays, int rows, int columns) {
  double widest = 0;
  for (Ray const& ray : rays) widest = std::max(widest, 2 * ray.column.reach(rows, columns));
  return widest;
}

}  // namespace halfturn
