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
  HALFTURN_HD bool has(int cell) const { return pixel(cell) < pixels; }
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

  /// The four lines of a row of the slices, in the column that begins at `top`.
  HALFTURN_HD static Value* in(LineGrids const& grids, Complex* top, unsigned row) {
    return reinterpret_cast<Value*>(top + grids.down(row / kBandRows * LineGrids::kBandRows)) +
           row % kBandRows * kGroupLines;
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
    return is_spread_to(at.column, at.row, grids.rows)
               ? grids.pair({at.slice, at.column, at.row}, pair)
               : LinePair{};
  }

  HALFTURN_HD static NoFactor factor(Index3 /*at*/) { return {}; }

  HALFTURN_HD auto output(Index3 at, int line) const {
    return
        [this, line, top = grids.cell({at.slice, 0, at.row})](int cell, Complex value, NoFactor) {
          if (rows.has(cell))
            HalfwayRows<T>::in(grids, top, rows.pixel(cell))[line] = HalfwayRows<T>::of(value);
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
    auto const* const cell =
        HalfwayRows<T>::in(grids, grids.cell({at.slice, 0, at.column}), at.row);
    return reinterpret_cast<typename HalfwayRows<T>::Pair const*>(cell)[pair];
  }

  HALFTURN_HD float factor(Index3 at) const {
    int const column = columns().pixel(at.column);
    if (column >= shape.columns || !mask.contains(at.row, column)) return 0;
    return scale * gains[rows().from_middle(at.row)] * gains[columns().from_middle(column)];
  }

  HALFTURN_HD auto output(Index3 at, int line) const {
    int const slice = at.slice * kGroupRows + 2 * line;
    auto const row_of = [&](int of) {
      return of < shape.slices ? voxels + shape.offset({of, at.row, 0}) : nullptr;
    };
    return
        [this, even = row_of(slice), odd = row_of(slice + 1)](int cell, Complex value, float gain) {
          int const column = columns().pixel(cell);
          // Adding 0 leaves no negative zeros outside the mask.
          Voxel const first = from_float<Voxel>(fmaf(value.re, gain, 0));
          Voxel const second = from_float<Voxel>(fmaf(value.im, gain, 0));
          if (column < shape.columns && even != nullptr) even[column] = first;
          if (column < shape.columns && odd != nullptr) odd[column] = second;
        };
  }
};

}  // namespace halfturn
