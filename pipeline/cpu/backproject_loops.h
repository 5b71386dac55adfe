#pragma once

#include "pipeline/kernels/rays.h"

// The two inner loops of backprojection, vectorised for the processor that runs them.

namespace halfturn::cpu {

inline constexpr int kStackRows = 32;  ///< Rows of the views that are summed side by side.
inline constexpr int kStackViews = 8;  ///< Views that are staged at a time.
inline constexpr int kStackEdge = 16;  ///< The most pixels along a tile.
inline constexpr int kLevelColumns = 32;

/// Views of one tile, copied next to each other so that they stay in the first-level cache.
struct StagedViews {
  float const* values;  ///< `[bin][kStackRows]`, already weighted, and aligned to 64 bytes.
  /// `kStackViews` of each, from the tile's first pixel. `base` is an index into `values`, and no
  /// pixel's offset from it is negative.
  float const* offset;
  float const* per_row;
  float const* per_column;
  int const* base;
  bool nearest;
};

/// Adds the views to `sums`, `[row][column][kStackRows]`.
void add_stack_tile(StagedViews const& views, int rows, int columns, float* sums);

/// Adds one view to `sums`, `[row][kLevelColumns]`. `line` is already weighted, and has two zeros
/// before its first column and two after its last.
void add_level_tile(float const* line, int line_columns, LocalRay ray, bool nearest, int rows,
                    float* sums);

}  // namespace halfturn::cpu
