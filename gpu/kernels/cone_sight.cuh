#pragma once

#include <algorithm>

#include "gpu/kernels/cells.cuh"
#include "pipeline/compute/kernels/general_rays.h"

// Where the patches and pillars of hopper_cone.cu's tiles fall in a view.

namespace halfturn::gpu::cone {

/// A tile has 4 by 4 patches, each of 4 by 4 pillars.
inline constexpr int kEdge = 16;
inline constexpr int kPatches = 16;
inline constexpr int kRuns = 16;  ///< Of 8 slices.
inline constexpr int kSlices = 8 * kRuns;

/// Of a view, for one tile.
inline constexpr int kMostColumns = 56;
inline constexpr int kMostRows = 240;
/// From one pair of columns to the next. Eight rows of four pairs then lie in different banks.
inline constexpr int kPitch = kMostRows + 8;

/// Distances between rows are this many times their true size, so that no factor of them overflows.
inline constexpr float kDistanceScale = 0.0625f;
/// The factor of a byte that is read as a subnormal half.
inline constexpr float kByteFactor = 0x1p24f * kDistanceScale;

/// For a patch's pillars in one slice. Further apart, float16 would misplace them.
inline constexpr float kMostRowsApart = 2;

/// The part of a view that a tile sees.
struct alignas(16) Source {
  Footprint footprint;           ///< Its width is in pairs of columns.
  RowGroup<Half> const* corner;  ///< Where its first row group would be, even outside the view.
  float per_column;              ///< 1 over its width.
  bool inside;                   ///< The view has all of it.
};

/// How much of a pair of views a patch takes: the more that either of them needs.
struct Reach {
  std::uint8_t windows;  ///< Of 8 columns.
  std::uint8_t bends;    ///< How many rows its pillars can lie beyond the nearest.
  std::uint16_t runs;    ///< An even number, after which it has left the views.
};

/// A patch's way through those rows.
struct alignas(16) Course {
  /// In slice `z`, distances count from the row that is the top byte of `first_row + z * step`.
  unsigned first_row;
  unsigned step;
  int first_cell;
  unsigned reach;  ///< A `Reach`, as one word to compare.
};

/// Pillars `g` and `g + 8` of a patch.
struct alignas(16) Pillars {
  std::array<unsigned, 2> strayings;  ///< The factors of that number's two top bytes in a distance.
  std::array<unsigned, 2> offsets;    ///< What a distance has besides, twice. Both are in float16.
  std::array<float, 2> columns;       ///< From the patch's first.
  std::array<float, 2> weights;
};

/// A view as a patch sees it. Depths are in those of its middle.
struct Sight {
  /// A quantity that varies linearly from the patch's middle, and is then divided by the depth.
  struct Incline {
    float per_row;
    float per_column;
    float middle;

    __device__ float at(float down, float across) const {
      return fmaf(down, per_row, across * per_column);
    }
  };

  Course course;
  Incline depth;
  Incline column;
  Incline row;  ///< In the first slice.
  float first_row;
  float near_weight;  ///< The part that falls with the square of the depth.
  float even_weight;

  __device__ Pillars pillars(unsigned g) const {
    Pillars made;
    for (unsigned i = 0; i < 2; ++i) {
      float const down = (g >> 2) + 2 * i - 1.5f;
      float const across = g % 4 - 1.5f;
      float const inverse = reciprocal(1 + depth.at(down, across));
      float const straying = depth.at(down, across) * inverse;
      float const offset =
          fmaf(row.at(down, across), inverse, fmaf(first_row, straying, row.middle));
      made.strayings[i] =
          bits_of(__floats2half2_rn(-kByteFactor * straying, -kByteFactor / 256 * straying));
      made.offsets[i] = bits_of(__float2half2_rn(kDistanceScale * offset));
      made.columns[i] = fmaf(column.at(down, across), inverse, column.middle);
      made.weights[i] = fmaf(inverse * inverse, near_weight, even_weight);
    }
    return made;
  }
};

__device__ inline int least_of_patches(int value) {
  for (int lanes = 1; lanes < kPatches; lanes *= 2)
    value = min(value, __shfl_xor_sync(~0U, value, lanes));
  return value;
}

__device__ inline int most_of_pair(int value) {
  return max(value, __shfl_xor_sync(~0U, value, kPatches));
}

/// Each half of a warp looks at one view of a pair, each lane from its patch's first voxel. A tile
/// that is `reversed` goes from its last slice to its first.
__device__ __forceinline__ void look(Target const& target, GeneralRay const& view, float weight,
                                     Index3 from, bool reversed, bool wanted, Sight& sight,
                                     Source& source) {
  constexpr float kMargin = 0.002f;
  auto const [rows, columns, precision] = target.layout;
  from.slice += reversed ? kSlices - 1 : 0;
  LocalGeneralRay const ray = LocalGeneralRay::of(view, target.layout, from);
  float const inverse = reciprocal(ray.depth.at(0, 1.5f, 1.5f));
  Sight::Incline const depth{ray.depth.per_row * inverse, ray.depth.per_column * inverse, 1};
  auto const from_middle = [&](Linear<float> const& of) {
    float const middle = of.at(0, 1.5f, 1.5f) * inverse;
    return Sight::Incline{of.per_row * inverse - middle * depth.per_row,
                          of.per_column * inverse - middle * depth.per_column, middle};
  };
  Sight::Incline column = from_middle(ray.column);
  Sight::Incline row = from_middle(ray.row);
  float const step = ray.row.per_slice * (reversed ? -inverse : inverse);
  // Within the view, no pillar lies as much as `kMostRowsApart` from the patch's middle.
  float const start = ray.base_row + row.middle;
  float const way_out = (step > 0 ? rows - start : start + 1) + kMostRowsApart;
  int const runs = 2 * most_of_pair(__float2int_ru(
                           fminf(fmaxf(way_out * reciprocal(16 * fabsf(step)), 0), kRuns / 2.0f)));
  float const rise = max(8 * runs - 1, 0) * step;

  float2 least{};
  float2 most{};
  for (float const down : {-1.5f, 1.5f}) {
    for (float const across : {-1.5f, 1.5f}) {
      float const nearness = reciprocal(1 + depth.at(down, across));
      float const aside = column.at(down, across) * nearness;
      float const first = row.at(down, across) * nearness;
      float const last = first - rise * depth.at(down, across) * nearness;
      least = {fminf(least.x, aside), fminf(least.y, fminf(first, last))};
      most = {fmaxf(most.x, aside), fmaxf(most.y, fmaxf(first, last))};
    }
  }
  int first_column = __float2int_rd(column.middle + least.x - kMargin);
  int const last_column = __float2int_rd(column.middle + most.x + kMargin) + 1;
  int const bends = __float2int_ru(most.y - least.y + kMargin);
  float first_row = row.middle + least.y - kMargin + 1;
  int const first_read = ray.base_row + __float2int_rd(first_row + fminf(rise, 0) - 0.01f) - 1;
  int const last_read = ray.base_row + __float2int_rd(first_row + fmaxf(rise, 0) + 0.01f) + bends;

  int const left = least_of_patches(ray.base_column + first_column);
  int const right = -least_of_patches(-ray.base_column - last_column);
  int const top = least_of_patches(first_read) >> 3;
  int const bottom = -least_of_patches(-last_read) >> 3;
  bool const seen = right >= 0 && left < columns && bottom >= 0 && top * kGroupRows < rows;
  int const pairs = (right - left) / 2 + 1;
  source = {
      {left, top, pairs, seen ? bottom - top + 1 : 0},
      static_cast<RowGroup<Half> const*>(view.pixels) + std::int64_t{top} * columns + left,
      reciprocal(pairs),
      left >= 0 && left + 2 * pairs <= columns && top >= 0 && bottom < target.layout.groups()};

  int const first_pair = (ray.base_column + first_column - left) >> 1;
  first_column = left + 2 * first_pair - ray.base_column;
  column.middle -= first_column;
  row.middle = kMargin - least.y - 1;
  first_row += ray.base_row - top * kGroupRows;
  int const windows = seen && wanted && runs > 0 ? (last_column - first_column) / 8 + 1 : 0;
  Reach const reach{static_cast<std::uint8_t>(most_of_pair(windows)),
                    static_cast<std::uint8_t>(most_of_pair(bends)),
                    static_cast<std::uint16_t>(runs)};
  if (!seen) weight = 0;  // Its stage keeps an earlier view's cells.
  sight = {
      {__float2uint_rn(first_row * 0x1p24f), static_cast<unsigned>(__float2int_rn(step * 0x1p24f)),
       first_pair * kPitch, reinterpret_bits<unsigned>(reach)},
      depth,
      column,
      row,
      first_row,
      target.distance_weighted ? weight * inverse * inverse : 0,
      target.distance_weighted ? 0 : weight};
}

/// The most that a view weighs in any voxel. It is 0 where a tile might see too much of the view,
/// or where float16 would misplace a pillar's rows, as beside a near source or in a steep cone.
inline double largest_weight_of(Target const& target, GeneralRay const& ray) {
  constexpr double kMostStraying = 0.004;
  auto const incline = [&](Linear<double> const& of, double place) {
    return std::abs(of.per_row - place * ray.depth.per_row) +
           std::abs(of.per_column - place * ray.depth.per_column);
  };
  double nearest = HUGE_VAL;
  double columns = 0;
  double rows = 0;
  double rows_in_view = 0;
  for (int corner = 0; corner < 8; ++corner) {
    auto const at = [&](Linear<double> const& of) {
      return of.at((corner >> 2) * round_up(target.shape.slices, kSlices),
                   (corner >> 1 & 1) * round_up(target.shape.rows, kEdge),
                   (corner & 1) * round_up(target.shape.columns, kEdge));
    };
    double const depth = at(ray.depth);
    double const column = at(ray.column) / depth;
    double const row = at(ray.row) / depth;
    if (depth < 2 * kLeastDepth || std::abs(column) + std::abs(row) > 1e5) return 0;
    nearest = std::min(nearest, depth);
    columns = std::max(columns, incline(ray.column, column));
    rows = std::max(rows, incline(ray.row, row));
    rows_in_view =
        std::max(rows_in_view, incline(ray.row, std::clamp<double>(row, 0, target.layout.rows)));
  }
  // The margins are for two windows' overhang, and for the bends and whole groups at both ends.
  bool const suits =
      (kEdge - 1) * columns / nearest + 18 <= kMostColumns &&
      ((kEdge + 3) * rows + (kSlices - 1) * std::abs(ray.row.per_slice)) / nearest + 20 <=
          kMostRows &&
      3 * rows_in_view / nearest <= kMostRowsApart &&
      1.5 * (std::abs(ray.depth.per_row) + std::abs(ray.depth.per_column)) / nearest <=
          kMostStraying;
  if (!suits) return 0;
  return std::max<double>(std::abs(ray.weight), 1e-6) /
         (target.distance_weighted ? nearest * nearest : 1);
}

}  // namespace halfturn::gpu::cone
