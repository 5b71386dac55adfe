#pragma once

#include <array>
#include <cstdint>
#include <type_traits>

#include "pipeline/compute/kernels/circle_mask.h"
#include "pipeline/compute/kernels/fourier/line_steps.h"
#include "pipeline/compute/kernels/fourier/polar_tiles.h"
#include "pipeline/compute/kernels/fourier/stored_complex.h"
#include "pipeline/compute/kernels/scalar_math.h"

// The line steps of pipeline/recon/fourier/fourier.cpp.

namespace halfturn {

/// Keeps a GPU's compiler from working an address out again, from its parts, for each use.
template <class T>
HALFTURN_HD T* settled(T* address) {
#ifdef __CUDA_ARCH__
  asm("" : "+l"(address));
  __builtin_assume(__isGlobal(address));
#endif
  return address;
}

struct SpectrumPose {
  void const* pixels;
  double shift;  ///< The column on which the slice's middle pixel falls, over the line's length.
  float weight;
  bool reversed;  ///< To bring the view's direction within a half-turn.
};

/// From filtered rows, padded with zeros, to weighted and shifted spectra as `Queue::spread` takes
/// them. Over `{views, groups, length}`.
template <class T>
struct TransformViews {
  static constexpr Transform kTransform = Transform::kForward;
  static constexpr int kViews = 512;  ///< At a time. Fewer would not keep a large card busy.

  std::array<SpectrumPose, kViews> poses;
  ViewLayout layout;
  int first_row;
  float const* response;  ///< For each frequency, in the FFT's order.
  RowGroup<T>* samples;
  int groups;
  int length;

  HALFTURN_HD FourRows<T> load(Index3 at, int pair) const {
    SpectrumPose const& pose = poses[at.slice];
    return FourRows<T>::of(pose.pixels, layout, first_row + at.row * kGroupRows + 4 * pair,
                           pose.reversed && at.column > 0 ? length - at.column : at.column);
  }

  HALFTURN_HD Complex factor(Index3 at) const {
    SpectrumPose const& pose = poses[at.slice];
    int const k = frequency(at.column);
    return phasor((pose.reversed ? -k : k) * pose.shift) * (pose.weight * response[at.column]);
  }

  HALFTURN_HD auto output(Index3 at, int line) const {
    RowGroup<T>* const middle =
        samples + (std::int64_t{at.slice} * groups + at.row) * length + length / 2;
    return [this, to = reinterpret_cast<StoredComplex<T>*>(middle) + line](int bin, Complex value,
                                                                           Complex by) {
      to[frequency(bin) * kGroupLines] = stored<T>(value * by);
    };
  }

  HALFTURN_HD int frequency(int bin) const { return 2 * bin < length ? bin : bin - length; }
};

/// The pixels along one edge of a slice, among the cells of a periodic grid. The middle pixel is
/// cell 0.
struct SliceEdge {
  int pixels;
  int cells;

  /// `pixels` or more for a cell outside the slice.
  HALFTURN_HD int pixel(int cell) const {
    return cell + pixels / 2 - (cell + pixels / 2 < cells ? 0 : cells);
  }
  HALFTURN_HD bool has(int cell) const {
    return static_cast<unsigned>(cell - (pixels - pixels / 2)) >=
           static_cast<unsigned>(cells - pixels);
  }
  HALFTURN_HD int cell(int pixel) const {
    return pixel - pixels / 2 + (pixel < pixels / 2 ? cells : 0);
  }
  HALFTURN_HD int from_middle(int pixel) const { return abs(pixel - pixels / 2); }
};

/// Where the slices' rows lie between the grids' two transforms, each column within its own cells.
/// From float16 views they are packed into half of the bytes, since those set the speed. Plain
/// float16 would not do: undoing the blur magnifies its rounding 17 times at a slice's edge.
template <class T>
struct HalfwayRows {
  static constexpr bool kPacked = sizeof(T) < sizeof(float);
  using Value = std::conditional_t<kPacked, PackedComplex, Complex>;
  static constexpr int kBandRows = LineGrids::kBandRows * sizeof(Complex) / sizeof(Value);

  struct alignas(2 * sizeof(Value)) Pair {
    std::array<Value, 2> values;

    HALFTURN_HD operator LinePair() const {  // NOLINT(google-explicit-constructor)
      if constexpr (kPacked) {
        return {values[0].value(), values[1].value()};
      } else {
        return {values[0], values[1]};
      }
    }
  };

  HALFTURN_HD static Value of(Complex value) {
    if constexpr (kPacked) {
      return PackedComplex::of(value);
    } else {
      return value;
    }
  }

  /// A row's place in the column that begins at `top`, from which a line counts on.
  HALFTURN_HD static Value* in(LineGrids const& grids, Value* top, unsigned row) {
    return top +
           std::size_t{row / kBandRows * kBandRows * grids.columns + row % kBandRows} * kGroupLines;
  }

  HALFTURN_HD static Value* top(LineGrids const& grids, int grid, int column) {
    return reinterpret_cast<Value*>(grids.cell({grid, 0, column}));
  }
};

/// Transforms the spread grids' columns in place, and keeps the rows that the slices have. Over
/// `{groups, size, size}`.
template <class T>
struct TransformColumns {
  static constexpr Transform kTransform = Transform::kInverse;

  LineGrids grids;
  SliceEdge rows;

  HALFTURN_HD LinePair load(Index3 at, int pair) const {
    // Reading the top cell for nothing is quicker than a branch round each load.
    bool const spread = is_spread_to(at.column, at.row, grids.rows);
    auto const* const top =
        reinterpret_cast<Complex const*>(settled(&grids.pair({at.slice, 0, at.row}, pair)));
    LinePair const cell =
        *reinterpret_cast<LinePair const*>(top + grids.down(spread ? at.column : 0));
    return {{spread ? cell.first.re : 0, spread ? cell.first.im : 0},
            {spread ? cell.second.re : 0, spread ? cell.second.im : 0}};
  }

  HALFTURN_HD static NoFactor factor(Index3 /*at*/) { return {}; }

  HALFTURN_HD auto output(Index3 at, int line) const {
    using Rows = HalfwayRows<T>;
    return [this, top = settled(Rows::top(grids, at.slice, at.row) + line)](int row, Complex value,
                                                                            NoFactor) {
      auto const kept = Rows::of(value);
      if (rows.has(row)) *Rows::in(grids, top, row) = kept;
    };
  }
};

/// Transforms those rows into slices, undoing the spreading kernel's blur. Over
/// `{groups, rows, size}`.
template <class T, class Voxel>
struct TransformRows {
  static constexpr Transform kTransform = Transform::kInverse;
  static constexpr bool kStoresLinesApart = true;

  LineGrids grids;
  float const* gains;  ///< By distance from the middle pixel, along either axis.
  float scale;
  CircleMask mask;
  Voxel* voxels;
  Extent3 shape;

  HALFTURN_HD SliceEdge rows() const { return {shape.rows, grids.rows}; }
  HALFTURN_HD SliceEdge columns() const { return {shape.columns, grids.columns}; }

  HALFTURN_HD auto load(Index3 at, int pair) const {
    using Rows = HalfwayRows<T>;
    auto const* const first = Rows::in(grids, Rows::top(grids, at.slice, 0), rows().cell(at.row));
    return reinterpret_cast<Rows::Pair const*>(
        settled(first + 2 * pair))[2U * Rows::kBandRows * at.column];
  }

  HALFTURN_HD float factor(Index3 at) const {
    int const column = columns().pixel(at.column);
    // With no branch, what belongs to the row is found once for all its cells.
    int const last = shape.columns - 1;
    float const gain = scale * gains[rows().from_middle(at.row)] *
                       gains[columns().from_middle(column < last ? column : last)];
    return mask.contains(at.row, column) ? gain : 0;
  }

  HALFTURN_HD auto output(Index3 at, int line) const {
    int const slice = at.slice * kGroupRows + 2 * line;
    Voxel* const even = settled(voxels + shape.offset({slice, at.row, 0}));
    Voxel* const odd = settled(even + shape.offset({1, 0, 0}));
    unsigned const even_width = slice < shape.slices ? shape.columns : 0;
    unsigned const odd_width = slice + 1 < shape.slices ? shape.columns : 0;
    return [=, this](int cell, Complex value, float gain) {
      unsigned const column = columns().pixel(cell);
      // Adding 0 leaves no negative zeros outside the mask.
      auto const both = stored<Voxel>({fmaf(value.re, gain, 0), fmaf(value.im, gain, 0)});
      if (column < even_width) even[column] = both.re;
      if (column < odd_width) odd[column] = both.im;
    };
  }
};

}  // namespace halfturn
