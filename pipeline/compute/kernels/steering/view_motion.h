#pragma once

#include "pipeline/compute/kernels/steering/change_cells.h"
#include "pipeline/compute/kernels/steering/matching.h"
#include "pipeline/compute/kernels/steering/view_difference.h"
#include "pipeline/compute/kernels/view_binning.h"

// The model is after(x) = before(x - shift), for each pair of views. Thumbnails are `Cells` laid
// out as `[row][pair][column]`, so that shards divide them as they divide slices.

namespace halfturn {

struct ViewShift {
  float rows = 0;
  float columns = 0;
};

/// Over `{pairs, row groups, columns}` of the thumbnails.
template <class T>
struct MakeThumbnails {
  PairTable table;
  ViewBinning binning;
  Cells after;
  Cells before;

  HALFTURN_HD void operator()(Index3 i) const {
    ViewPair const pair = table.pairs[i.slice];
    auto const later = binning.group<T>(pair.after, table.layout, i.row, i.column);
    auto const earlier = binning.group<T>(pair.before, table.layout, i.row, i.column);
    for (int r = 0; r < kGroupRows; ++r) {
      Index3 const at{i.row * kGroupRows + r, i.slice, i.column};
      if (at.slice >= after.shape.slices) break;
      after[at] = later[r];
      before[at] = earlier[r];
    }
  }
};

/// Over `coarse.shape`.
struct HalveThumbnails {
  Cells fine;
  Cells coarse;

  HALFTURN_HD void operator()(Index3 i) const {
    float sum = 0;
    for (int corner = 0; corner < 4; ++corner) {
      sum += fine[{clamped(2 * i.slice + corner / 2, fine.shape.slices), i.row,
                   2 * i.column + corner % 2}];
    }
    coarse[i] = sum / 4;
  }
};

/// `misses` has an odd number of whole shifts each way about each pair's own, and is added to. No
/// pixel counts for more than 1, so a strong change does not decide. The shards' misses add up.
struct TryShifts {
  static constexpr int kLots = 16;  ///< Of rows, so that a card has enough to do at once.

  CellBand after;
  CellBand before;
  ViewShift const* shifts = nullptr;
  int stride = 1;
  Cells misses;

  Extent3 extent() const {
    return {misses.shape.slices, kLots * misses.shape.rows, misses.shape.columns};
  }

  HALFTURN_HD void operator()(Index3 i) const {
    int const lot = i.row / misses.shape.rows;
    i.row %= misses.shape.rows;
    int const down = static_cast<int>(shifts[i.slice].rows) + i.row - misses.shape.rows / 2;
    int const right =
        static_cast<int>(shifts[i.slice].columns) + i.column - misses.shape.columns / 2;
    int const first_column = right > 0 ? right : 0;
    int const end_column = after.held.shape.columns + (right < 0 ? right : 0);
    int const first_row = down > 0 ? down : 0;
    int const end_row = after.slices + (down < 0 ? down : 0);
    if (end_row <= first_row || end_column <= first_column) {
      if (lot == 0) misses[i] = 1;
      return;
    }
    float sum = 0;
    for (int row = first_row + lot * stride; row < end_row; row += kLots * stride) {
      if (!after.owns(row)) continue;
      for (int column = first_column; column < end_column; column += stride) {
        float const a = after[{row, i.slice, column}];
        float const b = before[{row - down, i.slice, column - right}];
        sum += fabsf(a - b) / (fabsf(a) + fabsf(b) + 1e-20f);
      }
    }
    atomic_add(&misses[i], sum / (ceil_div(end_row - first_row, stride) *
                                  ceil_div(end_column - first_column, stride)));
  }
};

/// Over `{pairs, tiles.rows, columns}`. Adds every `stride`-th row to its tile.
struct MatchThumbnails {
  CellBand after;
  CellBand before;
  ViewShift const* shifts = nullptr;
  int stride = 1;
  Extent3 tiles;
  MatchSums<2>* sums = nullptr;

  HALFTURN_HD void operator()(Index3 i) const {
    Extent3 const& shape = after.held.shape;
    int const rows = after.slices;
    ViewShift const shift = shifts[i.slice];
    float const column = i.column - shift.columns;
    if (fminf(i.column, column) < 1 || fmaxf(i.column, column) > shape.columns - 2) return;
    Taps<1> const pair = taps_only(i.slice);
    Taps<3> const here = taps_on(i.column, shape.columns);
    Taps<4> const there = taps_at(column, shape.columns);
    float const upright = rows >= 4 ? 1 : 0;
    MatchSums<2> own;
    for (int row = i.row * rows / tiles.rows; row < (i.row + 1) * rows / tiles.rows;
         row += stride) {
      float const from = row - shift.rows;
      if (!after.owns(row)) continue;
      if (upright != 0 && (fminf(row, from) < 0.7f || fmaxf(row, from) > rows - 1.7f)) continue;
      Reading const a = read_spline(after.held.values, shape, after.on(row), pair, here);
      Reading const b = read_spline(before.held.values, shape, before.at(from), pair, there);
      own.add({-upright * a.slope[0], -a.slope[2]}, {-upright * b.slope[0], -b.slope[2]},
              a.value - b.value);
    }
    own.add_to(sums[tiles.offset({i.slice, i.row, i.column * tiles.columns / shape.columns})]);
  }
};

/// Over `[pair][row group][column]`. Shifts `before` up or down into `result`.
template <class T>
struct ShiftRows {
  PairTable table;
  RowsBeyond unmended;
  RowsBeyond beyond;
  ViewShift const* shifts = nullptr;

  HALFTURN_HD void operator()(Index3 i) const {
    float const whole = floorf(-shifts[i.slice].rows);
    float const part = -shifts[i.slice].rows - whole;
    std::array<float, kGroupRows + 3> column{};
    for (int r = 0; r < kGroupRows + 3; ++r) {
      column[r] = read(i.slice, i.row * kGroupRows + static_cast<int>(whole) + r - 1, i.column);
    }
    RowGroup<T> result;
    for (int r = 0; r < kGroupRows; ++r) {
      float sum = 0;
      for (int tap = 0; tap < 4; ++tap) sum += cubic_weight(tap - 1 - part) * column[r + tap];
      result.rows[r] = from_float<T>(sum);
    }
    static_cast<RowGroup<T>*>(
        table.pairs[i.slice].result)[std::int64_t{i.row} * table.layout.columns + i.column] =
        result;
  }

  HALFTURN_HD float read(int pair, int row, int column) const {
    int const above = beyond.above.shape.slices;
    int const rows = table.layout.rows;
    row = clamped(above + row, above + rows + beyond.below.shape.slices) - above;
    Index3 const at{pair, row, column};
    return row >= 0 && row < rows ? table.mended<T>(at, unmended) : beyond.at(at, rows);
  }
};

/// Over `[pair][row group][column]`. Shifts `result` sideways into `shifted`. Rows that came from
/// beyond the detector are taken from `after`, so that they show no change.
template <class T>
struct ShiftColumns {
  PairTable table;
  RowsBeyond beyond;
  ViewShift const* shifts = nullptr;
  std::byte* shifted = nullptr;
  std::size_t view_bytes = 0;

  HALFTURN_HD void operator()(Index3 i) const {
    ViewPair const pair = table.pairs[i.slice];
    ViewShift const shift = shifts[i.slice];
    ViewLayout const& layout = table.layout;
    std::int64_t const line = std::int64_t{i.row} * layout.columns;
    float const from = i.column - shift.columns;
    std::array<float, kGroupRows> sums{};
    for (int tap = 0; tap < 4; ++tap) {
      int const column = static_cast<int>(floorf(from)) + tap - 1;
      float const weight = cubic_weight(column - from);
      auto const group =
          static_cast<RowGroup<T> const*>(pair.result)[line + clamped(column, layout.columns)];
      for (int r = 0; r < kGroupRows; ++r) sums[r] += weight * to_float(group.rows[r]);
    }
    RowGroup<T> group = static_cast<RowGroup<T> const*>(pair.after)[line + i.column];
    for (int r = 0; r < kGroupRows; ++r) {
      int const row = i.row * kGroupRows + r;
      if (row < layout.rows && row - shift.rows > -beyond.above.shape.slices - 0.1f &&
          row - shift.rows < layout.rows + beyond.below.shape.slices - 0.9f) {
        group.rows[r] = from_float<T>(sums[r]);
      }
    }
    reinterpret_cast<RowGroup<T>*>(shifted + i.slice * view_bytes)[line + i.column] = group;
  }
};

}  // namespace halfturn
