#include <algorithm>
#include <array>
#include <cmath>

#include "pipeline/cpu/backproject_loops.h"
#include "pipeline/cpu/operations.h"
#include "pipeline/cpu/wide.h"
#include "pipeline/kernels/projecting.h"

// Each task has views of its own, so that no two add to one pixel, and sums come out the same on
// every run.

namespace halfturn::cpu {
namespace {

/// One tile of `kRows` rows of a stack, with the slices of each pixel side by side.
template <int kRows>
class ProjectedTile {
 public:
  static constexpr int kMaxSpan = 22;  ///< In detector columns; a 16 by 16 tile's diagonal.

  ProjectedTile(Target const& target, int first_group)
      : target_(target), first_group_(first_group) {}

  void load(Box const& tile) {
    tile_ = tile;
    for (int r = 0; r < tile.shape.rows; ++r) {
      for (int c = 0; c < tile.shape.columns; ++c) {
        Index3 at{0, tile.first.row + r, tile.first.column + c};
        bool const inside = target_.mask.contains(at.row, at.column);
        for (int i = 0; i < kRows; ++i) {
          at.slice = target_.slice_of(first_group_ * kGroupRows + i);
          voxels_[r * kStackEdge + c][i] = inside && target_.has_slice(at.slice)
                                               ? voxel_at(target_, target_.shape.offset(at))
                                               : 0;
        }
      }
    }
  }

  void add_to(float* view, Ray const& ray) {
    auto const [slices, rows, columns] = tile_.shape;
    double const corner = ray.column.at(tile_.first.row, tile_.first.column);
    double const centre =
        corner + ray.column.at((rows - 1) / 2.0, (columns - 1) / 2.0) - ray.column.origin;
    double const reach = ray.column.reach(rows, columns) + 1e-3;  // Covers rounding.
    double const low = std::floor(centre - reach);
    int const bins = static_cast<int>(centre + reach - low) + 2;
    std::fill_n(bins_.begin(), bins, Rows{});
    auto const per_column = static_cast<float>(ray.column.per_column);
    for (int r = 0; r < rows; ++r) {
      auto const first = static_cast<float>(corner - low + r * ray.column.per_row);
      for (int c = 0; c < columns; ++c) {
        float const at = first + c * per_column;
        int const bin = static_cast<int>(at);
        share(voxels_[r * kStackEdge + c].data(), at - bin, bins_[bin].data(),
              bins_[bin + 1].data());
      }
    }
    flush(view, static_cast<int>(std::clamp(low, -1e9, 1e9)), bins, target_.scale * ray.weight);
  }

 private:
  using Rows = std::array<float, kRows>;

  static void share(float const* __restrict values, float fraction, float* __restrict low,
                    float* __restrict high) {
#ifndef __clang__
#pragma GCC unroll 4
#endif
    for (int i = 0; i < kRows; ++i) {
      low[i] += (1 - fraction) * values[i];
      high[i] += fraction * values[i];
    }
  }

  void flush(float* __restrict view, int first, int bins, float weight) const {
    ViewLayout const layout = target_.layout;
    int const begin = std::clamp(-first, 0, bins);
    int const end = std::clamp(layout.columns - first, begin, bins);
    for (int g = std::max(0, -first_group_);
         g < std::min(kRows / kGroupRows, layout.groups() - first_group_); ++g) {
      int const row = (first_group_ + g) * kGroupRows;
      std::array<float, kGroupRows> weights{};
      std::fill_n(weights.begin(), std::min(kGroupRows, layout.rows - row), weight);
      for (int bin = begin; bin < end; ++bin) {
        float* const to = view + layout.offset(row, first + bin);
#ifndef __clang__
#pragma GCC ivdep
#pragma GCC unroll 1
#endif
        for (int r = 0; r < kGroupRows; ++r) to[r] += weights[r] * bins_[bin][g * kGroupRows + r];
      }
    }
  }

  alignas(64) std::array<Rows, kStackEdge * kStackEdge> voxels_{};
  alignas(64) std::array<Rows, kMaxSpan + 4> bins_{};
  Target const& target_;
  int first_group_;
  Box tile_;
};

/// Calls `body(tile)` for each square of a slice that the mask may touch.
template <class Body>
void for_each_square(Target const& target, int edge, Body const& body) {
  auto const [slices, rows, columns] = target.shape;
  for (int row = 0; row < rows; row += edge) {
    for (int column = 0; column < columns; column += edge) {
      Extent3 const shape{1, std::min(edge, rows - row), std::min(edge, columns - column)};
      if (target.mask.touches(row, column, shape.rows, shape.columns)) {
        body(Box{{0, row, column}, shape});
      }
    }
  }
}

template <int kRows>
void project_stack_as(Workers& workers, Target const& target, std::span<Ray const> rays,
                      ViewSums const& views) {
  constexpr int kMostViews = 128;  // Enough to hide the loading of a tile.
  int edge = kStackEdge;
  while (widest_span(rays, edge, edge) > ProjectedTile<kRows>::kMaxSpan) edge /= 2;
  int const layers = ceil_div(target.groups() * kGroupRows, kRows);
  int const count = static_cast<int>(rays.size());
  int const parts =
      std::min(count, round_up(ceil_div(count, kMostViews), ceil_div(Workers::threads(), layers)));
  workers.run(std::int64_t{layers} * parts, 1, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t task = begin; task < end; ++task) {
      std::int64_t const part = task % parts;
      ProjectedTile<kRows> tile(
          target, target.first_group() + static_cast<int>(task / parts) * kRows / kGroupRows);
      for_each_square(target, edge, [&](Box const& square) {
        call_wide([&] {
          tile.load(square);
          for (auto v = part * count / parts; v < (part + 1) * count / parts; ++v) {
            tile.add_to(views.view(v), rays[v]);
          }
        });
      });
    }
  });
}

void splat_block(Target const& target, Box const& block, GeneralRay const& ray, float* view) {
  auto const local = LocalGeneralRay::of(ray, target.layout, block.first);
  float const weight = target.scale * ray.weight;
  for (int r = 0; r < block.shape.rows; ++r) {
    for (int c = 0; c < block.shape.columns; ++c) {
      Index3 const at{block.first.slice, block.first.row + r, block.first.column + c};
      if (!target.mask.contains(at.row, at.column)) continue;
      for (int s = 0; s < block.shape.slices; ++s) {
        splat(local.hit(s, r, c, false, target.distance_weighted),
              weight * voxel_at(target, target.shape.offset({at.slice + s, at.row, at.column})),
              view, target.layout, [](float* pixel, float amount) { *pixel += amount; });
      }
    }
  }
}

}  // namespace

void project(Workers& workers, Target const& target, std::span<Ray const> rays,
             ViewSums const& views) {
  if (target.groups() > 1) {
    project_stack_as<kStackRows>(workers, target, rays, views);
  } else {
    project_stack_as<kGroupRows>(workers, target, rays, views);
  }
}

void project(Workers& workers, Target const& target, std::span<GeneralRay const> rays,
             ViewSums const& views) {
  constexpr int kEdge = 16;
  workers.run(std::ssize(rays), 1, [&](std::int64_t begin, std::int64_t end) {
    for (int slice = 0; slice < target.shape.slices; slice += kGroupRows) {
      for_each_square(target, kEdge, [&](Box block) {
        block.first.slice = slice;
        block.shape.slices = std::min(kGroupRows, target.shape.slices - slice);
        call_wide([&] {
          for (auto v = begin; v < end; ++v) splat_block(target, block, rays[v], views.view(v));
        });
      });
    }
  });
}

}  // namespace halfturn::cpu
