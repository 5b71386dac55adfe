#pragma once

#include <array>
#include <cstdint>

#include "pipeline/core/complex.h"
#include "pipeline/kernels/gap_filling.h"
#include "pipeline/kernels/normalising.h"
#include "pipeline/kernels/view_layout.h"

// Rows go through FFTs two at a time, as the real and imaginary parts of one complex line.

namespace halfturn {

inline constexpr int kGroupLines = kGroupRows / 2;

/// Reads one column of a group's lines, which lie `length` apart.
template <class T>
HALFTURN_HD RowGroup<T> gather_group(Complex const* column, int length, Complex factor) {
  RowGroup<T> group;
  for (int line = 0; line < kGroupLines; ++line) {
    Complex const value = column[std::int64_t{line} * length] * factor;
    group.rows[2 * line] = from_float<T>(value.re);
    group.rows[2 * line + 1] = from_float<T>(value.im);
  }
  return group;
}

/// Fills pixels that have no measurement, and pads each row with its edge values: the right one,
/// then the left one, which the FFT wraps round. Over `{frames, groups, length}`.
struct PadLines {
  float const* attenuation;
  Extent3 shape;
  Complex* lines;
  int groups;  ///< For each frame in `lines`.
  int length;
  float clamp_level;  ///< Attenuation at least this large in magnitude was clamped.
  std::uint64_t* clamped_pixels;

  HALFTURN_HD void operator()(Index3 i) const {
    int column = i.column;
    if (column >= shape.columns)
      column = 2 * column < length + shape.columns ? shape.columns - 1 : 0;
    float const* first = attenuation + shape.offset({i.slice, i.row * kGroupRows, 0});
    int const rows = shape.rows - i.row * kGroupRows;
    std::array<float, kGroupRows> values;
    bool unusual = false;
    for (int row = 0; row < kGroupRows; ++row) {
      values[row] = row < rows ? first[row * shape.columns + column] : 0;
      unusual |= fabsf(values[row]) >= clamp_level;
    }
    if (unusual) {
      for (int row = 0; row < kGroupRows; ++row) {
        if (values[row] == kNoMeasurement) {
          values[row] = between_neighbours(first + row * shape.columns, shape.columns, column);
        } else if (fabsf(values[row]) >= clamp_level && column == i.column) {
          atomic_add(clamped_pixels, 1);
        }
      }
    }
    Complex* to =
        lines + (std::int64_t{i.slice} * groups + i.row) * kGroupLines * length + i.column;
    for (int line = 0; line < kGroupLines; ++line) {
      to[line * length] = {values[2 * line], values[2 * line + 1]};
    }
  }
};

/// Over `{1, groups, length}`.
struct MultiplySpectra {
  Complex* lines;
  float const* response;
  int length;

  HALFTURN_HD void operator()(Index3 i) const {
    Complex* column = lines + std::int64_t{i.row} * kGroupLines * length + i.column;
    float const gain = response[i.column];
    std::array<Complex, kGroupLines> values;  // All loads come first, to be in flight together.
    for (int line = 0; line < kGroupLines; ++line) values[line] = column[line * length] * gain;
    for (int line = 0; line < kGroupLines; ++line) column[line * length] = values[line];
  }
};

/// Writes filtered lines in the window's layout. Over `{frames, groups, columns}`.
template <class T>
struct StoreViews {
  Complex const* lines;
  int groups;  ///< For each frame in `lines`.
  int length;
  std::array<void*, kMaxPassFrames> views;
  ViewLayout layout;
  int first_group;

  HALFTURN_HD void operator()(Index3 i) const {
    std::int64_t const line = (std::int64_t{i.slice} * groups + i.row) * kGroupLines;
    auto group = gather_group<T>(lines + line * length + i.column, length, {1, 0});
    int const index = first_group + i.row;
    for (int row = 1; row < kGroupRows; row += 2) {  // A lone last row leaves rounding beside it.
      if (index * kGroupRows + row >= layout.rows) group.rows[row] = T{};
    }
    static_cast<RowGroup<T>*>(views[i.slice])[std::int64_t{index} * layout.columns + i.column] =
        group;
  }
};

}  // namespace halfturn
