#include "pipeline/steering/changes/cutting.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "pipeline/compute/array.h"
#include "pipeline/compute/kernels/steering/view_cutting.h"
#include "pipeline/compute/kernels/storage_type.h"
#include "pipeline/core/cholesky.h"

namespace halfturn {
namespace {

constexpr int kWidestShadow = 192;
/// In pixels, for the skirt of a change, which its bounds leave out.
constexpr double kMargin = 2;

/// The plain ramp's. A filter's window only widens a shadow by a pixel or two.
std::vector<float> ramp_weights(int count) {
  std::vector<float> weights(count);
  weights[0] = 0.25f;
  for (int n = 1; n < count; n += 2) {
    weights[n] = static_cast<float>(-1 / std::pow(std::numbers::pi * n, 2));
  }
  return weights;
}

std::vector<float> inverse_of(std::vector<float> const& ramp, int width) {
  std::vector<double> matrix(width * width);
  for (int k = 0; k < width * width; ++k) matrix[k] = ramp[std::abs(k / width - k % width)];
  Cholesky const filter(matrix, width);
  std::vector<float> inverse;
  for (int k = 0; k < width; ++k) {
    std::vector<double> pulse(width);
    pulse[k] = 1;
    std::ranges::copy(filter.solve(pulse), std::back_inserter(inverse));
  }
  return inverse;
}

}  // namespace

bool can_cut(Bounds const& region, ResolvedSettings const& resolved) {
  Sampling const& sampling = resolved.beam.sampling;
  double const width = std::hypot(region.length(1), region.length(2)) / sampling.factor;
  return width + 2 * kMargin < std::min(kWidestShadow, sampling.columns / 2);
}

SliceRange cut_out(MonitorQueue& lane, PairTable const& table, Beam const& beam,
                   std::span<Pose const> poses, Bounds const& region,
                   ResolvedSettings const& resolved) {
  Grid const grid = unbinned_grid(resolved);
  std::vector<Pixel> middles;
  Pixel reach;
  for (Pose const& pose : poses) {
    Matrix34 const matrix = beam.world_to_pixel(pose);
    auto const pixel = [&](Place const& at) {
      return matrix.pixel_of(grid.position({at[0] - 0.5, at[1] - 0.5, at[2] - 0.5}));
    };
    Pixel const middle = middles.emplace_back(pixel(region.centre()));
    for (int corner = 0; corner < 8; ++corner) {
      auto const end = [&](int axis) {
        return (corner >> axis & 1) ? region.high[axis] : region.low[axis];
      };
      Pixel const at = pixel({end(0), end(1), end(2)});
      reach = {std::max(reach.row, std::abs(at.row - middle.row)),
               std::max(reach.column, std::abs(at.column - middle.column))};
    }
  }
  ViewLayout const& layout = table.layout;
  auto const across = [](double half, int most) {
    return static_cast<int>(std::min<double>(2 * (half + kMargin) + 1, most));
  };
  Extent3 const shape{table.count, across(1.25 * reach.row, 2 * layout.rows),
                      across(reach.column, layout.columns)};
  std::vector<Index3> firsts;
  for (Pixel const& middle : middles) {
    auto const first = [](double at, int size, int least, int most) {
      return static_cast<int>(std::clamp<double>(std::round(at - (size - 1) / 2.0), least, most));
    };
    firsts.push_back({0, first(middle.row, shape.rows, -shape.rows, layout.rows),
                      first(middle.column, shape.columns, 0, layout.columns - shape.columns)});
  }

  Backend& backend = *lane.backend;
  Queue& queue = *lane.queue;
  std::vector<float> const weights = ramp_weights(layout.columns);
  auto const ramp = Array<float>::of(backend, queue, weights);
  auto const inverse = Array<float>::of(backend, queue, inverse_of(weights, shape.columns));
  auto const places = Array<Index3>::of(backend, queue, firsts);
  Array<float> const unfiltered(backend, queue, shape.count());
  Shadows const shadows{table, places.data(), {unfiltered.data(), shape}};
  with_storage_type(layout.precision, [&]<class T>(T) {
    queue.map(shape, UnfilterShadows<T>{shadows, inverse.data()});
    queue.map({shape.slices, shape.rows, layout.columns}, SubtractShadows<T>{shadows, ramp.data()});
  });
  auto const [top, bottom] = std::ranges::minmax(firsts, {}, &Index3::row);
  return {top.row, bottom.row + shape.rows};
}

}  // namespace halfturn
