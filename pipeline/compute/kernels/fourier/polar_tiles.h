#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>

#include "pipeline/core/host_device.h"

// Which polar samples reach a tile of the Fourier grid. Both backends spread by gathering: a tile
// finds its samples from the geometry alone, so there are no atomics and no lists to rebuild when
// the angles change.

namespace halfturn {

/// The spreading kernel is the exponential of a semicircle (Barnett, Magland and af Klinteberg,
/// 2019). Six cells on a grid 1.25 times the slice give a relative error near 4e-4.
inline constexpr float kSpreadRadius = 3;
inline constexpr double kGridOversampling = 1.25;
inline constexpr float kSpreadBeta =
    0.97 * std::numbers::pi * (1 - 0.5 / kGridOversampling) * 2 * kSpreadRadius;

HALFTURN_HD inline float spread_weight(float distance) {
  float const inside = 1 - distance * distance * (1 / (kSpreadRadius * kSpreadRadius));
#ifdef __CUDA_ARCH__
  // The library's functions spend as much again on subnormals, of which there are none.
  constexpr float kBits = kSpreadBeta * std::numbers::log2e_v<float>;
  float value;
  asm("sqrt.approx.ftz.f32 %0, %1;" : "=f"(value) : "f"(inside));
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(value) : "f"(fmaf(value, kBits, -kBits)));
  return inside > 0 ? value : 0;
#else
  return inside > 0 ? expf(kSpreadBeta * (sqrtf(inside) - 1)) : 0;
#endif
}

inline constexpr int kTileCells = 4;  ///< Along each edge.

/// Whether samples can reach the tile that holds a cell of a grid of `size`. Spreading leaves the
/// other tiles, a fifth of all, unwritten. A grid is under 65,000 cells across.
HALFTURN_HD inline bool is_spread_to(int row, int column, int size) {
  // Twice the distance of the tile's centre from the origin.
  auto const twice = [&](int cell) {
    auto const distance = static_cast<unsigned>(2 * (cell & -kTileCells) + kTileCells - 1);
    return std::min(distance, 2U * size - distance);
  };
  unsigned const limit = size + 13;  // Twice a tile's reach along its diagonal, more.
  return twice(row) * twice(row) <= limit * limit - twice(column) * twice(column);
}

/// Sample `k` of a line lies at `k * (x, y)` cells.
struct alignas(16) PolarLine {
  float x;
  float y;
  float inverse_x;
  float inverse_y;
};

struct IndexRange {
  int first;
  int count;
};

struct PolarLines {
  /// From a tile's centre to the farthest sample that matters, along each axis.
  static constexpr float kReach = (kTileCells - 1) / 2.0f + kSpreadRadius;

  PolarLine const* lines;  ///< By rising angle within a half-turn.
  int const* first_line;   ///< At or after each of `buckets + 1` even steps of that angle.
  int count;
  int buckets;
  int max_k;
  int size;  ///< Of the grid.

  /// The centre of the tile that begins at `cell`, along one axis. The grid is periodic: image 0 is
  /// the one nearest the origin, and image 1 lies beyond the opposite edge.
  HALFTURN_HD float centre(int cell, int image) const {
    return ((cell < size / 2) == (image == 0) ? cell : cell - size) + (kTileCells - 1) / 2.0f;
  }

  /// How many of those images samples can reach.
  HALFTURN_HD int images(int cell) const {
    return fabsf(centre(cell, 1)) < 0.5f * size + kReach ? 2 : 1;
  }

  /// A superset of the lines that reach the tile at (x, y). Take each index through `wrap`.
  HALFTURN_HD IndexRange lines_near(float x, float y) const {
    constexpr float kCorner = kReach * std::numbers::sqrt2_v<float> + 0.01f;
    float const radius = sqrtf(x * x + y * y);
    if (radius > 0.5f * size + kCorner) return {0, 0};
    if (radius <= 1.5f * kCorner) return {0, count};
    float const per_radian = buckets * std::numbers::inv_pi_v<float>;
    float const middle = (y < 0 ? atan2f(-y, -x) : atan2f(y, x)) * per_radian;
    float const half = asinf(kCorner / radius) * per_radian;
    int const first = line_at(static_cast<int>(floorf(middle - half)));
    int const end = line_at(static_cast<int>(floorf(middle + half)) + 1);
    return {first, end - first < count ? end - first : count};
  }

  HALFTURN_HD int wrap(int index) const {
    if (index < 0) return index + count;
    return index >= count ? index - count : index;
  }

  /// The samples `k` of a line that reach the tile at (x, y).
  HALFTURN_HD IndexRange samples_near(PolarLine line, float x, float y) const {
    float const reach_x = kReach * fabsf(line.inverse_x);
    float const reach_y = kReach * fabsf(line.inverse_y);
    float const low = fmaxf(x * line.inverse_x - reach_x, y * line.inverse_y - reach_y);
    float const high = fminf(x * line.inverse_x + reach_x, y * line.inverse_y + reach_y);
    float const first = ceilf(fmaxf(low, -max_k));
    float const last = floorf(fminf(high, max_k));
    if (last < first) return {0, 0};
    return {static_cast<int>(first), static_cast<int>(last - first) + 1};
  }

 private:
  HALFTURN_HD int line_at(int bucket) const {
    if (bucket < 0) return first_line[bucket + buckets] - count;
    return bucket > buckets ? first_line[bucket - buckets] + count : first_line[bucket];
  }
};

}  // namespace halfturn
