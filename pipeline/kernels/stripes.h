#pragma once

#include <array>
#include <cstdint>

#include "pipeline/core/extent.h"
#include "pipeline/kernels/normalising.h"
#include "pipeline/kernels/scalar_math.h"

// Stripe removal. Sinograms are `[view][row][column]`, and a profile is one such plane.

namespace halfturn {

struct Sinograms {
  float* values;
  Extent3 shape;

  HALFTURN_HD float& operator[](Index3 i) const { return values[shape.offset(i)]; }
  HALFTURN_HD std::int64_t plane() const { return std::int64_t{shape.rows} * shape.columns; }
};

/// The value that `rank` others are below, found with no scratch memory: each guess narrows the
/// range from which the next is taken. Values are finite.
HALFTURN_HD inline float value_of_rank(float const* values, int count, int rank) {
  float low = -FLT_MAX;
  float high = FLT_MAX;
  float guess = 0;
  // Guesses alternate outwards from `rank`, so that a sorted list needs one.
  for (int turn = 0; turn < 2 * count; ++turn) {
    int const at = turn % 2 == 0 ? rank + turn / 2 : rank - (turn + 1) / 2;
    if (at < 0 || at >= count || values[at] <= low || values[at] >= high) continue;
    guess = values[at];
    int below = 0;
    int not_above = 0;
    for (int k = 0; k < count; ++k) {
      below += values[k] < guess ? 1 : 0;
      not_above += values[k] <= guess ? 1 : 0;
    }
    if (rank >= below && rank < not_above) break;
    (rank < below ? high : low) = guess;
  }
  return guess;
}

/// The window narrows towards the row's ends so as to stay centred, which leaves a slope as it is.
HALFTURN_HD inline float median_around(float const* row, int columns, int column, int reach) {
  reach = reach < column ? reach : column;
  reach = reach < columns - 1 - column ? reach : columns - 1 - column;
  return value_of_rank(row + column - reach, 2 * reach + 1, reach);
}

// The linear methods take out what is both slow along the scan and fine along the row.

/// Cosines along the scan, `[mode][view]`. Over `{1, modes, views}`.
struct CosineModes {
  float* modes;
  int views;

  HALFTURN_HD void operator()(Index3 i) const {
    modes[i.row * views + i.column] = phasor(i.row * (i.column + 0.5) / (2.0 * views)).re;
  }
};

/// Each mode's amplitude, times a Gaussian of its frequency. Over `amplitudes.shape`.
struct ProjectModes {
  Sinograms sinograms;
  float const* modes;
  float damping;  ///< Mode k is multiplied by exp(-damping k^2).
  Sinograms amplitudes;

  HALFTURN_HD void operator()(Index3 i) const {
    int const views = sinograms.shape.slices;
    float const* column = &sinograms[{0, i.row, i.column}];
    float sum = 0;
    for (int v = 0; v < views; ++v)
      sum += modes[i.slice * views + v] * column[v * sinograms.plane()];
    amplitudes[i] = sum * (i.slice == 0 ? 1.0f : 2.0f) / views * expf(-damping * i.slice * i.slice);
  }
};

/// What a symmetric low-pass filter takes out of each row. Over `input.shape`.
struct RowDetail {
  Sinograms input;
  float const* taps;  ///< From the middle one outwards.
  int reach;
  float* detail;

  HALFTURN_HD void operator()(Index3 i) const {
    float const* row = &input[{i.slice, i.row, 0}];
    int const last = input.shape.columns - 1;
    float sum = 0;
    for (int d = 1; d <= reach; ++d) {
      float const left = row[i.column > d ? i.column - d : 0];
      float const right = row[i.column + d < last ? i.column + d : last];
      sum += taps[d] * (2 * row[i.column] - left - right);
    }
    detail[input.shape.offset(i)] = sum;
  }
};

/// Over `sinograms.shape`.
struct SubtractModes {
  Sinograms sinograms;
  float const* modes;
  Sinograms amplitudes;

  HALFTURN_HD void operator()(Index3 i) const {
    float sum = 0;
    for (int k = 0; k < amplitudes.shape.slices; ++k) {
      sum += modes[k * sinograms.shape.slices + i.slice] * amplitudes[{k, i.row, i.column}];
    }
    sinograms[i] -= sum;
  }
};

/// Moves the mean towards each frame in turn. Over `{1, rows, columns}`.
struct AddToMean {
  Sinograms frames;
  float* mean;
  bool empty;                                 ///< The mean holds nothing yet.
  std::array<float, kMaxPassFrames> weights;  ///< How far, for each frame.

  HALFTURN_HD void operator()(Index3 i) const {
    float value = empty ? 0 : mean[frames.shape.offset(i)];
    for (int f = 0; f < frames.shape.slices; ++f) {
      value += (frames[{f, i.row, i.column}] - value) * weights[f];
    }
    mean[frames.shape.offset(i)] = value;
  }
};

/// Over `sinograms.shape`.
struct SubtractProfile {
  Sinograms sinograms;
  float const* profile;

  HALFTURN_HD void operator()(Index3 i) const {
    sinograms[i] -= profile[sinograms.shape.offset({0, i.row, i.column})];
  }
};

// Vo's methods find the worst columns, and then compare each column's sorted values with its
// neighbours'.

/// The logarithm of how much each column changes from view to view. Over `{1, rows, columns}`.
struct Restlessness {
  Sinograms sinograms;
  float* profile;

  HALFTURN_HD void operator()(Index3 i) const {
    float const* column = &sinograms[i];
    float sum = 0;
    for (int v = 1; v < sinograms.shape.slices; ++v) {
      sum += fabsf(column[v * sinograms.plane()] - column[(v - 1) * sinograms.plane()]);
    }
    // Less than this is no change at all, so that noiseless air is not taken for dead.
    profile[sinograms.shape.offset(i)] = log_of_positive(sum / sinograms.shape.slices + 2e-4f);
  }
};

/// Over `{1, rows, columns}`.
struct AboveMedian {
  float const* profile;
  int columns;
  int reach;
  float* excess;

  HALFTURN_HD void operator()(Index3 i) const {
    float const* row = profile + i.row * columns;
    excess[i.row * columns + i.column] =
        row[i.column] - median_around(row, columns, i.column, reach);
  }
};

/// Each row's lower and upper quartile. Over `{1, rows, columns}`: a column writes those that it
/// is.
struct RowQuartiles {
  float const* profile;
  int columns;
  float* quartiles;

  HALFTURN_HD void operator()(Index3 i) const {
    float const* row = profile + i.row * columns;
    float const value = row[i.column];
    int rank = 0;
    for (int c = 0; c < i.column; ++c) rank += row[c] <= value ? 1 : 0;
    for (int c = i.column; c < columns; ++c) rank += row[c] < value ? 1 : 0;
    if (rank == columns / 4) quartiles[2 * i.row] = value;
    if (rank == columns - 1 - columns / 4) quartiles[2 * i.row + 1] = value;
  }
};

/// The columns that stand out from their row.
struct Outliers {
  float const* excess;
  float const* quartiles;
  int columns;
  float snr;
  float least;  ///< A smaller excess never counts.

  HALFTURN_HD bool has(int row, int column) const {
    float const value = excess[row * columns + column];
    float const margin = (0.5f + snr) * (quartiles[2 * row + 1] - quartiles[2 * row]);
    return fabsf(value) > least &&
           (value > quartiles[2 * row + 1] + margin || value < quartiles[2 * row] - margin);
  }
};

/// The excess of each outlier whose stripe has a sharp edge on both sides, which the sample's own
/// humps lack, and elsewhere 0. Over `{1, rows, columns}`.
struct LargeStripes {
  Outliers outliers;
  float* profile;

  HALFTURN_HD void operator()(Index3 i) const {
    float const* row = outliers.excess + i.row * outliers.columns;
    bool const stripe =
        outliers.has(i.row, i.column) && has_edge(row, i.column, -1) && has_edge(row, i.column, 1);
    profile[i.row * outliers.columns + i.column] = stripe ? row[i.column] : 0;
  }

 private:
  HALFTURN_HD bool has_edge(float const* row, int column, int direction) const {
    for (int at = column + direction; at >= 0 && at < outliers.columns; at += direction) {
      if (row[at] / row[column] < 0.5f) return (row[at - direction] - row[at]) / row[column] > 0.4f;
    }
    return false;
  }
};

/// Interpolates across dead columns. Over `sinograms.shape`.
struct BridgeColumns {
  Sinograms sinograms;
  Outliers dead;

  HALFTURN_HD void operator()(Index3 i) const {
    if (!dead.has(i.row, i.column)) return;
    int left = i.column;
    int right = i.column;
    while (left >= 0 && dead.has(i.row, left)) --left;
    while (right < dead.columns && dead.has(i.row, right)) ++right;
    if (left < 0 || right == dead.columns) return;
    float* row = &sinograms[{i.slice, i.row, 0}];
    row[i.column] =
        (row[left] * (right - i.column) + row[right] * (i.column - left)) / (right - left);
  }
};

/// One step of a bitonic network that sorts each column. Over `{pairs, rows, columns}`, with half
/// as many pairs as the next power of two has views.
struct SortStep {
  Sinograms sinograms;
  int half;  ///< Of the blocks within which views are paired.
  bool mirrored;

  HALFTURN_HD void operator()(Index3 i) const {
    int const within = i.slice & (half - 1);
    int const first = 2 * i.slice - within;
    int const second = mirrored ? first + 2 * (half - within) - 1 : first + half;
    if (second >= sinograms.shape.slices) return;
    float const one = sinograms[{first, i.row, i.column}];
    float const other = sinograms[{second, i.row, i.column}];
    sinograms[{first, i.row, i.column}] = one < other ? one : other;
    sinograms[{second, i.row, i.column}] = one < other ? other : one;
  }
};

/// Gives each value the median of those that have its rank in the columns around it. Over
/// `sinograms.shape`.
struct EqualiseRanks {
  Sinograms sinograms;
  Sinograms sorted;
  int reach;

  HALFTURN_HD void operator()(Index3 i) const {
    float const value = sinograms[i];
    int const views = sorted.shape.slices;
    float const* column = &sorted[{0, i.row, i.column}];
    int rank = first_above(column, value, false);
    if (rank + 1 < views && column[(rank + 1) * sorted.plane()] == value) {
      rank = (rank + first_above(column, value, true) - 1) / 2;  // Equal values share a rank.
    }
    sinograms[i] = median_around(&sorted[{rank < views ? rank : views - 1, i.row, 0}],
                                 sorted.shape.columns, i.column, reach);
  }

 private:
  HALFTURN_HD int first_above(float const* column, float value, bool strictly) const {
    int low = 0;
    for (int high = sorted.shape.slices; low < high;) {
      int const middle = (low + high) / 2;
      float const other = column[middle * sorted.plane()];
      bool const before = strictly ? other <= value : other < value;
      low = before ? middle + 1 : low;
      high = before ? high : middle;
    }
    return low;
  }
};

}  // namespace halfturn
