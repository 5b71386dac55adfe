#pragma once

#include <array>
#include <cstddef>

#include "pipeline/compute/kernels/spline.h"
#include "pipeline/compute/kernels/view_layout.h"
#include "pipeline/core/half.h"

namespace halfturn {

/// How many views one launch of a kernel that names them takes. Its arguments must stay under 4
/// KiB.
inline constexpr int kMaxPassViews = 128;

/// Eight rows of one column from `first_row` on, which need not begin a group. Rows outside the
/// view are 0.
template <class T>
HALFTURN_HD std::array<float, kGroupRows> load_rows(void const* view, ViewLayout const& layout,
                                                    int first_row, int column) {
  std::array<float, kGroupRows> values{};
  if (first_row % kGroupRows != 0) {
    for (int i = 0; i < kGroupRows; ++i) {
      int const row = first_row + i;
      if (row < 0 || row >= layout.rows) continue;
      values[i] = to_float(static_cast<T const*>(view)[layout.offset(row, column)]);
    }
  } else if (first_row >= 0 && first_row < layout.rows) {
    auto const group =
        static_cast<RowGroup<T> const*>(view)[layout.offset(first_row, column) / kGroupRows];
    for (int i = 0; i < kGroupRows; ++i) values[i] = to_float(group.rows[i]);
  }
  return values;
}

/// Averages blocks of filtered pixels.
struct ViewBinning {
  int first_row = 0;
  int row_factor = 1;
  int column_factor = 1;
  /// Weighs four blocks' columns by a cubic. A plain mean folds the fine noise that the ramp filter
  /// has raised into coarse detail, and doubles its power there.
  bool tapered = false;

  template <class T>
  HALFTURN_HD std::array<float, kGroupRows> group(void const* view, ViewLayout const& layout,
                                                  int group, int column) const {
    if (tapered && row_factor == column_factor && first_row % kGroupRows == 0) {
      if (row_factor == 2) return tapered_group<T, 2>(view, layout, group, column);
      if (row_factor == 4) return tapered_group<T, 4>(view, layout, group, column);
    }
    int const beyond = tapered && column_factor > 1 ? 3 * column_factor / 2 : 0;
    float const middle = (column + 0.5f) * column_factor - 0.5f;
    std::array<float, kGroupRows> sums{};
    for (int part = 0; part < row_factor; ++part) {  // Eight rows of the input at a time.
      int const row = first_row + (group * row_factor + part) * kGroupRows;
      std::array<float, kGroupRows> across{};
      for (int c = column * column_factor - beyond; c < (column + 1) * column_factor + beyond;
           ++c) {
        if (beyond == 0 && c >= layout.columns) break;
        float const weight = beyond > 0 ? cubic_weight((c - middle) / column_factor) : 1;
        auto const values = load_rows<T>(view, layout, row, clamped(c, layout.columns));
        for (int r = 0; r < kGroupRows; ++r) across[r] += weight * values[r];
      }
      for (int to = 0; to < kGroupRows; ++to) {  // Fixed indices keep the sums in registers.
        int const begin = to * row_factor - part * kGroupRows;
        for (int r = 0; r < kGroupRows; ++r) {
          sums[to] += r >= begin && r < begin + row_factor ? across[r] : 0;
        }
      }
    }
    for (float& sum : sums) sum /= row_factor * column_factor;
    return sums;
  }

 private:
  /// The same for what monitors ask for, with constant weights and all loads of a part at once.
  template <class T, int kFactor>
  HALFTURN_HD std::array<float, kGroupRows> tapered_group(void const* view,
                                                          ViewLayout const& layout, int group,
                                                          int column) const {
    constexpr int kBeyond = 3 * kFactor / 2;
    std::array<float, kGroupRows> sums{};
    HALFTURN_LOAD_AHEAD
    for (int part = 0; part < kFactor; ++part) {
      int const index = first_row / kGroupRows + group * kFactor + part;
      if (index < 0 || index >= layout.groups()) continue;
      auto const* const line =
          static_cast<RowGroup<T> const*>(view) + std::int64_t{index} * layout.columns;
      HALFTURN_LOAD_AHEAD
      for (int c = -kBeyond; c < kFactor + kBeyond; ++c) {
        float const weight = cubic_weight((c + 0.5f) / kFactor - 0.5f) / (kFactor * kFactor);
        RowGroup<T> const values = line[clamped(column * kFactor + c, layout.columns)];
        for (int r = 0; r < kGroupRows; ++r) {
          sums[(part * kGroupRows + r) / kFactor] += weight * to_float(values.rows[r]);
        }
      }
    }
    return sums;
  }
};

/// Over `{views, groups, columns}` of the result.
template <class T>
struct BinViews {
  std::array<void const*, kMaxPassViews> views;
  ViewLayout layout;
  std::byte* binned;
  std::size_t binned_bytes;  ///< Of each view.
  ViewLayout binned_layout;
  ViewBinning binning;

  HALFTURN_HD void operator()(Index3 i) const {
    auto const means = binning.group<T>(views[i.slice], layout, i.row, i.column);
    RowGroup<T> group;
    for (int r = 0; r < kGroupRows; ++r) {
      bool const inside = i.row * kGroupRows + r < binned_layout.rows;
      group.rows[r] = from_float<T>(inside ? means[r] : 0);
    }
    auto* to = reinterpret_cast<RowGroup<T>*>(binned + i.slice * binned_bytes);
    to[std::int64_t{i.row} * binned_layout.columns + i.column] = group;
  }
};

}  // namespace halfturn
