#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <numbers>

#include "pipeline/compute/kernels/circle_mask.h"
#include "pipeline/compute/kernels/fourier/polar_tiles.h"
#include "pipeline/compute/kernels/fourier/stored_complex.h"
#include "pipeline/compute/kernels/scalar_math.h"
#include "pipeline/compute/kernels/view_layout.h"

// The element-wise steps of pipeline/recon/fourier/laminography.cpp. A *plane* belongs to one
// frequency along the axis. It holds each view's line of spectrum, later the slice that those add
// up to, and at last two slices of the volume.

namespace halfturn {

/// Complex arrays that lie `stride` apart, in the views' precision.
template <class T>
struct Planes {
  StoredComplex<T>* first;
  std::int64_t stride;

  HALFTURN_HD StoredComplex<T>* operator[](int plane) const { return first + plane * stride; }
};

struct LaminoView {
  void const* pixels;  ///< Null for none.
  double first_row;    ///< Where line 0 of its image lies among its rows.
  double shift;        ///< The column on which a slice's middle falls, over the image's width.
  float weight;
};

/// Two views as one complex image, with a line for each slice. Over `{1, height, length}`.
template <class T>
struct LoadLaminoViews {
  static constexpr int kFadedLines = 8;  ///< At each end, since the image wraps round.

  std::array<LaminoView, 2> views;
  ViewLayout layout;
  double rows_a_slice;
  Complex* image;
  Extent3 shape;

  HALFTURN_HD void operator()(Index3 i) const {
    float const edge = fminf(1, (fminf(i.row, shape.rows - 1 - i.row) + 0.5f) / kFadedLines);
    float const fade = edge * edge * (3 - 2 * edge);
    image[shape.offset(i)] = Complex{value(views[0], i), value(views[1], i)} * fade;
  }

 private:
  HALFTURN_HD float value(LaminoView const& view, Index3 i) const {
    if (view.pixels == nullptr || i.column >= layout.columns) return 0;
    double const at = view.first_row + i.row * rows_a_slice;
    auto const row = static_cast<int>(floor(at));
    auto const pixel = [&](int r) {
      if (r < 0 || r >= layout.rows) return 0.0f;
      return to_float(static_cast<T const*>(view.pixels)[layout.offset(r, i.column)]);
    };
    return pixel(row) + (pixel(row + 1) - pixel(row)) * static_cast<float>(at - row);
  }
};

/// Parts the two views' spectra by their symmetry, and weights and shifts them. Over
/// `{views, planes, length}`.
template <class T>
struct StoreLaminoSpectra {
  std::array<LaminoView, 2> views;
  Complex const* image;
  Extent3 shape;
  float const* response;  ///< For each frequency of a row, in the FFT's order.
  Planes<T> lines;        ///< Of the first of the two, with frequency 0 in its middle.

  HALFTURN_HD void operator()(Index3 i) const {
    int const k = i.column - shape.columns / 2;
    int const bin = k < 0 ? k + shape.columns : k;
    Complex const a = image[shape.offset({0, i.row, bin})];
    Complex const b = image[shape.offset(
        {0, i.row > 0 ? shape.rows - i.row : 0, bin > 0 ? shape.columns - bin : 0})];
    Complex const twice =
        i.slice == 0 ? Complex{a.re + b.re, a.im - b.im} : Complex{a.im + b.im, b.re - a.re};
    LaminoView const& view = views[i.slice];
    lines[i.row][i.slice * shape.columns + i.column] =
        stored<T>(twice * phasor(k * view.shift) * (view.weight * response[bin] / 2));
  }
};

/// A view's line in the grid of any plane, which it misses the origin of by a plane's own distance.
struct LaminoLine {
  PolarLine along;
  float aside_x;  ///< The unit vector from the origin to the line.
  float aside_y;
  float angle;  ///< Of that vector, from -pi to pi.
};

/// A number for each cell along a tile's edge.
struct alignas(16) TileEdge {
  std::array<float, kTileCells> cells;
};

/// Of the table of `TileEdge`s that `SpreadLamino` weighs by.
inline constexpr int kWeightsACell = 512;
inline constexpr int kMiddleWeight = (static_cast<int>(PolarLines::kReach) + 1) * kWeightsACell;

/// Convolves one plane's lines with `spread_weight` onto a periodic grid. Each tile gathers its
/// own samples. Over `{1, size / kTileCells, size / kTileCells}`.
template <class T>
struct SpreadLamino {
  LaminoLine const* lines;  ///< By rising angle.
  int count;
  float aside;  ///< In cells.
  StoredComplex<T> const* samples;
  int length;
  TileEdge const* weights;  ///< By the way from a sample to a tile's centre, from the middle one.
  Complex* grid;
  int size;

  struct Tile {
    std::array<TileEdge, kTileCells> re;
    std::array<TileEdge, kTileCells> im;
  };

  HALFTURN_HD void operator()(Index3 i) const {
    PolarLines const polar{.count = count, .max_k = length / 2 - 1, .size = size};
    Tile tile{};
    for (int image = 0; image < 4; ++image) {
      gather(polar, polar.centre(i.column * kTileCells, image % 2),
             polar.centre(i.row * kTileCells, image / 2), tile);
    }
    Complex* const to = grid + (std::int64_t{i.row} * size + i.column) * kTileCells;
    for (int r = 0; r < kTileCells; ++r) {
      for (int c = 0; c < kTileCells; ++c)
        to[r * size + c] = {tile.re[r].cells[c], tile.im[r].cells[c]};
    }
  }

 private:
  static constexpr float kPi = std::numbers::pi_v<float>;

  /// The lines that pass a tile have their angles in two arcs, one on each side of its own.
  HALFTURN_HD void gather(PolarLines const& polar, float x, float y, Tile& tile) const {
    constexpr float kCorner = PolarLines::kReach * std::numbers::sqrt2_v<float> + 0.05f;
    float const radius = sqrtf(x * x + y * y);
    if (radius + kCorner < aside || radius - kCorner > sqrtf(0.25f * size * size + aside * aside))
      return;
    float const middle = atan2f(y, x);
    float const inner = acosf(fminf(1, (aside + kCorner) / radius));
    bool const all_round = aside - kCorner <= -radius;
    float const outer = all_round ? kPi : acosf(fminf(1, (aside - kCorner) / radius));
    int const first = line_at(middle - outer);
    int const end = all_round ? first + count : line_at(middle + outer);
    int const gap = line_at(middle - inner);
    int const after_gap = line_at(middle + inner);
    for (int n = first; n < end && n < first + count; ++n) {
      if (n == gap) n = after_gap;
      if (n < end) add_line(polar, polar.wrap(n), x, y, tile);
    }
  }

  /// The first line at or after an angle, counting on or back into the next turn.
  HALFTURN_HD int line_at(float angle) const {
    int const turns = (angle >= kPi ? 1 : 0) - (angle < -kPi ? 1 : 0);
    angle -= 2 * kPi * turns;
    int low = 0;
    for (int high = count; low < high;) {
      int const middle = (low + high) / 2;
      bool const before = lines[middle].angle < angle;
      low = before ? middle + 1 : low;
      high = before ? high : middle;
    }
    return low + turns * count;
  }

  HALFTURN_HD void add_line(PolarLines const& polar, int index, float x, float y,
                            Tile& tile) const {
    LaminoLine const line = lines[index];
    x -= aside * line.aside_x;
    y -= aside * line.aside_y;
    auto const [first, near] = polar.samples_near(line.along, x, y);
    auto const* const row = samples + std::int64_t{index} * length + length / 2 + first;
    // Adding up a float keeps g++ from vectorising this short loop in place of those within it.
    auto k = static_cast<float>(first);
    for (int n = 0; n < near; ++n) {
      TileEdge const across = weights_at(x - k * line.along.x);
      TileEdge const down = weights_at(y - k * line.along.y);
      Complex const sample = row[n].value();
      k += 1;
      for (int r = 0; r < kTileCells; ++r) {
        for (int c = 0; c < kTileCells; ++c) {
          float const weight = down.cells[r] * across.cells[c];
          tile.re[r].cells[c] += sample.re * weight;
          tile.im[r].cells[c] += sample.im * weight;
        }
      }
    }
  }

  HALFTURN_HD TileEdge weights_at(float centre) const {
    return weights[static_cast<int>(centre * kWeightsACell + (kMiddleWeight + 0.5f))];
  }
};

/// Cuts a plane out of the transformed grid, undoing the spreading kernel's blur. Over `shape`.
template <class T>
struct CropLaminoPlane {
  Complex const* grid;
  int size;
  float const* gains;  ///< By distance from the middle pixel, along either axis.
  float scale;
  StoredComplex<T>* plane;
  Extent3 shape;

  HALFTURN_HD void operator()(Index3 i) const {
    int const y = i.row - shape.rows / 2;
    int const x = i.column - shape.columns / 2;
    plane[shape.offset(i)] =
        stored<T>(grid[std::int64_t{y < 0 ? y + size : y} * size + (x < 0 ? x + size : x)] *
                  (scale * gains[y < 0 ? -y : y] * gains[x < 0 ? -x : x]));
  }
};

/// Some pixels' pillars through all the planes, each as one line of `height`.
template <class T>
struct Pillars {
  Planes<T> planes;  ///< From the first of those pixels.
  Complex* lines;
  int height;
};

/// Negative frequencies mirror the positive ones, which therefore count twice in the real part.
/// Over `{1, pixels, height}`.
template <class T>
struct LoadPillars {
  Pillars<T> pillars;
  int planes;

  HALFTURN_HD void operator()(Index3 i) const {
    pillars.lines[std::int64_t{i.row} * pillars.height + i.column] =
        i.column < planes ? pillars.planes[i.column][i.row].value() * (i.column > 0 ? 2.0f : 1.0f)
                          : Complex{0, 0};
  }
};

/// Over `{1, pairs of slices, pixels}`.
template <class T>
struct StorePillars {
  Pillars<T> pillars;
  int first_line;

  HALFTURN_HD void operator()(Index3 i) const {
    Complex const* const from =
        pillars.lines + std::int64_t{i.column} * pillars.height + first_line + 2 * i.row;
    pillars.planes[i.row][i.column] = stored<T>({from[0].re, from[1].re});
  }
};

/// Over `shape`.
template <class T, class Voxel>
struct TakeLaminoSlices {
  Planes<T> planes;
  int first_slice;
  float scale;
  CircleMask mask;
  Voxel* voxels;
  Extent3 shape;

  HALFTURN_HD void operator()(Index3 i) const {
    int const slice = first_slice + i.slice;
    Complex const pair = planes[slice / 2][shape.offset({0, i.row, i.column})].value();
    float const value = scale * (slice % 2 == 0 ? pair.re : pair.im);
    voxels[shape.offset(i)] = from_float<Voxel>(mask.contains(i.row, i.column) ? value : 0);
  }
};

}  // namespace halfturn
