#include "pipeline/recon/fourier/fourier.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "pipeline/compute/fft_length.h"
#include "pipeline/compute/kernels/fourier/fourier_steps.h"
#include "pipeline/compute/kernels/storage_type.h"
#include "pipeline/compute/line_transforms.h"
#include "pipeline/compute/spreading.h"

// A pixel at (r, c) from the slice's middle falls on column u + c cos a + r sin a of a view, so
//   slice(r, c) = sum over views and k of  weight X[k] exp(2 pi i k (u + c cos a + r sin a) / L) /
//   L,
// where X is the transform of the view's row, of length L. That is a non-uniform 2D transform of
// samples on lines through the origin: they are spread onto a grid, which is transformed, and the
// spreading kernel's blur is divided out. Two slices travel as one complex slice.

namespace halfturn {
namespace {

using std::numbers::pi;

/// Keeps the spectrum of two rows of any finite float16 values within float16.
constexpr double kHeadroom = 2;

double farthest_from_axis(Grid const& grid) {
  CircleMask const where = CircleMask::of(grid, 0);
  auto const extreme = [&](Affine const& axis) {
    return std::abs(axis.at((grid.shape.rows - 1) / 2.0, (grid.shape.columns - 1) / 2.0)) +
           axis.reach(grid.shape.rows, grid.shape.columns);
  };
  return std::hypot(extreme(where.x), extreme(where.y));
}

}  // namespace

std::vector<float> fourier_tables(FourierSizes const& sizes, double scale) {
  std::vector<float> tables;
  for (int k = 0; k < sizes.length; ++k) {
    double const x = pi * std::min(k, sizes.length - k) / sizes.length;
    double const sinc = k == 0 ? 1 : std::sin(x) / x;
    tables.push_back(static_cast<float>(scale * sinc * sinc / sizes.length));
  }
  constexpr int kSteps =
      48;  // The kernel is smooth and ends near 0, so the midpoint rule is enough.
  constexpr double kStep = double{kSpreadRadius} / kSteps;
  for (int distance = 0; distance <= sizes.size / 2; ++distance) {
    double blur = 0;
    for (int i = 0; i < kSteps; ++i) {
      double const at = (i + 0.5) * kStep;
      blur += 2 * kStep * spread_weight(static_cast<float>(at)) *
              std::cos(2 * pi * at * distance / sizes.size);
    }
    tables.push_back(static_cast<float>(1 / blur));
  }
  return tables;
}

FourierSizes FourierSizes::plan(Backend const& backend, Sampling const& sampling, DType precision,
                                int max_views, Grid const& grid, bool circle_mask, bool in_lines) {
  FourierSizes sizes{.max_views = std::max(max_views, 1), .precision = precision};
  // Lines are periodic. Without the mask, pixels that fall off the detector must find zeros.
  int const margin =
      circle_mask ? 0 : static_cast<int>(farthest_from_axis(grid) / sampling.factor) + 2;
  auto const fast = [&](int least) {
    return in_lines ? fast_line_length(backend.info(), least) : fast_fft_length(least);
  };
  sizes.length = fast(sampling.columns + margin);
  int const edge = std::max(grid.shape.rows, grid.shape.columns);
  sizes.size = fast(std::max(32, static_cast<int>(std::ceil(kGridOversampling * edge))));

  sizes.groups = std::min(Spreading::kMaxGroups, ceil_div(grid.shape.slices, kGroupRows));
  while (sizes.groups > 1 &&
         sizes.sample_bytes() + sizes.grid_bytes() > backend.memory().budget / 4) {
    sizes.groups /= 2;
  }
  return sizes;
}

FourierSizes fourier_sizes(Backend const& backend, VolumePlan const& plan) {
  return FourierSizes::plan(backend, plan.sampling, plan.precision, plan.max_views, plan.grid,
                            plan.spec.options.circle_mask && plan.spec.options.circle_radius == 0,
                            plan.lamino_rad == 0);
}

std::size_t FourierSizes::sample_bytes() const {
  return size_of(precision) * kGroupRows * groups * length * max_views;
}

std::size_t FourierSizes::grid_bytes() const {
  return sizeof(Complex) * kGroupLines * groups * size * size;
}

/// The views as lines through the origin, by rising angle within a half-turn.
struct FourierBackprojector::Lines {
  Lines(FilteredViews const& input, Grid const& grid, int length) {
    struct Line {
      double angle_rad;
      SpectrumPose pose;
    };
    for (WeightedView const& view : input.views) {
      largest_weight = std::max(largest_weight, std::abs(view.weight_rad));
    }
    int const middle_row = grid.shape.rows / 2;
    int const middle_column = grid.shape.columns / 2;
    std::vector<Line> lines;
    for (WeightedView const& view : input.views) {
      if (view.weight_rad == 0) continue;
      auto const [per_column, per_row, per_slice, origin] =
          (input.beam.world_to_pixel(view.angle_rad) * grid).rows[0];
      double const angle = std::atan2(per_row, per_column);
      double const middle = origin + middle_row * per_row + middle_column * per_column;
      lines.push_back({angle < 0 ? angle + pi : angle,
                       {view.pixels, middle / length,
                        static_cast<float>(view.weight_rad / largest_weight), angle < 0}});
    }
    std::sort(lines.begin(), lines.end(),
              [](Line const& a, Line const& b) { return a.angle_rad < b.angle_rad; });
    for (Line const& line : lines) {
      angles_rad.push_back(line.angle_rad);
      poses.push_back(line.pose);
    }
  }

  double largest_weight = 0;
  std::vector<double> angles_rad;
  std::vector<SpectrumPose> poses;
};

FourierBackprojector::FourierBackprojector(Scratch const& scratch, FourierSizes const& sizes)
    : queue_(scratch.queue()),
      sizes_(sizes),
      samples_(scratch.array<std::byte>(sizes.sample_bytes())),
      grids_(scratch.array<Complex>(sizes.grid_bytes() / sizeof(Complex))) {
  tables_ = scratch.table<float>(sizes.length + sizes.size / 2 + 1,
                                 [&] { return fourier_tables(sizes, 1 / kHeadroom); });
  allow_line_step(scratch, {sizes.max_views, sizes.groups, sizes.length});
  allow_line_step(scratch, {sizes.groups, sizes.size, sizes.size});
}

template <class T>
void FourierBackprojector::transform_views(Lines const& lines, ViewLayout const& layout,
                                           int first_row, int groups) {
  int const length = sizes_.length;
  int const views = static_cast<int>(lines.poses.size());
  TransformViews<T> step{{}, layout, first_row, tables_.data(), nullptr, groups, length};
  for (int first = 0; first < views; first += step.kViews) {
    Extent3 const pass{std::min(step.kViews, views - first), groups, length};
    std::copy_n(lines.poses.begin() + first, pass.slices, step.poses.begin());
    step.samples = reinterpret_cast<RowGroup<T>*>(samples_.data()) + pass.offset({first, 0, 0});
    queue_.map(pass, step);
  }
}

void FourierBackprojector::run(FilteredViews const& input, Grid const& grid,
                               ReconOptions const& options, ArrayView voxels) {
  Lines const lines(input, grid, sizes_.length);
  int const first_row =
      static_cast<int>(std::lround((input.beam.world_to_pixel(0) * grid).rows[1][3]));
  auto const scale =
      static_cast<float>(kHeadroom * lines.largest_weight * attenuation_scale(input, options));
  CircleMask const mask = CircleMask::of(grid, mask_radius(input.beam, options));
  LineGrids const grids{grids_.data(), sizes_.size, sizes_.size};

  for (int slice = 0; slice < grid.shape.slices; slice += sizes_.slab_slices()) {
    Extent3 slab = grid.shape;
    slab.slices = std::min(sizes_.slab_slices(), grid.shape.slices - slice);
    int const groups = ceil_div(slab.slices, kGroupRows);
    with_storage_type(input.precision, [&]<class T>(T) {
      transform_views<T>(lines, input.layout(), first_row + slice, groups);
      queue_.spread(
          {lines.angles_rad, samples_.data(), input.precision, groups, sizes_.length, grids});
      queue_.map({groups, sizes_.size, sizes_.size},
                 TransformColumns<T>{grids, {slab.rows, sizes_.size}});
      with_storage_type(voxels.dtype, [&]<class Voxel>(Voxel) {
        queue_.map({groups, slab.rows, sizes_.size},
                   TransformRows<T, Voxel>{grids, tables_.data() + sizes_.length, scale, mask,
                                           voxels.as<Voxel>() + slab.offset({slice, 0, 0}), slab});
      });
    });
  }
}

}  // namespace halfturn
