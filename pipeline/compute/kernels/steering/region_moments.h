#pragma once

#include "pipeline/compute/kernels/steering/change_cells.h"

namespace halfturn {

struct Moments {
  double count = 0;
  double sum = 0;
  double squares = 0;
  double below = 0;  ///< How many values lie under a level.

  HALFTURN_HD void add(Moments const& other) {
    count += other.count;
    sum += other.sum;
    squares += other.squares;
    below += other.below;
  }
};

/// In a slice's voxels.
struct Disc {
  float row = 0;
  float column = 0;
  float radius = 0;

  HALFTURN_HD bool holds(float at_row, float at_column) const {
    return (at_row - row) * (at_row - row) + (at_column - column) * (at_column - column) <=
           radius * radius;
  }

  /// How far it reaches up and down a column. Negative beside it.
  HALFTURN_HD float reach(float at_column) const {
    float const squared = radius * radius - (at_column - column) * (at_column - column);
    return squared < 0 ? -1 : sqrtf(squared);
  }
};

/// Over `to.shape`. Savitzky and Golay's filter, along rows or along columns. It keeps parabolas,
/// so it does not shrink round pores as a blur would.
struct SmoothVoxels {
  Cells from;
  Cells to;
  int reach = 0;
  bool down = false;

  HALFTURN_HD void operator()(Index3 i) const {
    float sum = 0;
    for (int k = -reach; k <= reach; ++k) {
      Index3 const at{i.slice, clamped(i.row + (down ? k : 0), from.shape.rows),
                      clamped(i.column + (down ? 0 : k), from.shape.columns)};
      sum += (3 * reach * (reach + 1) - 1 - 5 * k * k) * from[at];
    }
    to[i] = 3 * sum / ((4 * reach * reach - 1) * (2 * reach + 3));
  }
};

/// Over `[box slice][1][box column]`. Sums down each column what lies in the box and in both discs.
struct ColumnMoments {
  Cells voxels;
  Cells counted;  ///< What is compared with the level: the same, or with less noise.
  Box box;
  Disc field_of_view;
  Disc disc;
  float level = 0;
  Moments* columns = nullptr;

  HALFTURN_HD void operator()(Index3 i) const {
    int const column = box.first.column + i.column;
    float const view = field_of_view.reach(column);
    float const own = disc.reach(column);
    auto const first = static_cast<int>(
        ceilf(fmaxf(fmaxf(field_of_view.row - view, disc.row - own), box.first.row)));
    auto const last = static_cast<int>(floorf(fminf(fminf(field_of_view.row + view, disc.row + own),
                                                    box.first.row + box.shape.rows - 1)));
    Moments moments;
    HALFTURN_LOAD_AHEAD
    for (int row = first; row <= last; ++row) {
      Index3 const at{box.first.slice + i.slice, row, column};
      double const value = voxels[at];
      moments.add({1, value, value * value, counted[at] < level ? 1.0 : 0.0});
    }
    columns[std::int64_t{i.slice} * box.shape.columns + i.column] = moments;
  }
};

/// Over `[1][1][lanes]`. Adds every `lanes`-th part to each total.
struct FoldMoments {
  Moments const* parts = nullptr;
  std::int64_t count = 0;
  Moments* totals = nullptr;
  int lanes = 0;

  HALFTURN_HD void operator()(Index3 i) const {
    Moments total = totals[i.column];
    for (std::int64_t at = i.column; at < count; at += lanes) total.add(parts[at]);
    totals[i.column] = total;
  }
};

}  // namespace halfturn
