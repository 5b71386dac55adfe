#pragma once

#include <array>

#include "gpu/kernels/matrix.cuh"
#include "gpu/kernels/ray_staging.cuh"

// A rectangle of a view in shared memory, in a form that makes bilinear interpolation cheap.

namespace halfturn::gpu {

/// A pixel and the step to the one below it; then how both change towards the next column.
struct alignas(16) FloatCell {
  using Stored = float;
  static constexpr bool kNarrow = false;

  float2 here;
  float2 across;
};

/// Holds a quarter of the values, so that no difference overflows.
struct alignas(8) HalfCell {
  using Stored = Half;
  static constexpr bool kNarrow = false;

  unsigned here;
  unsigned across;
};

/// Half the work to make, and two loads to read: for tiles that read each cell only about once.
struct NarrowCell {
  using Stored = Half;
  static constexpr bool kNarrow = true;

  unsigned here;
};

/// Whole groups of rows of some columns, which may reach beyond the view. Cells are
/// `[column][row]`.
struct alignas(16) Footprint {
  int first_column;
  int first_group;
  int columns;
  int groups;

  static constexpr int kLongest = 128;

  /// Empty where it would take more than `room` cells.
  __device__ static Footprint around(int first_row, int last_row, int first_column, int last_column,
                                     int room) {
    Footprint const all{first_column, first_row >> 3, last_column - first_column + 1,
                        (last_row >> 3) - (first_row >> 3) + 1};
    bool const fits =
        all.columns <= kLongest && all.groups <= kLongest / kGroupRows && all.cells() <= room;
    return fits ? all : Footprint{};
  }

  /// Its first row group in a view; or null, unless all that its cells need is within the view.
  template <class T>
  __device__ RowGroup<T> const* corner(void const* view, ViewLayout const& layout) const {
    bool const inside = first_column >= 0 && first_column + columns < layout.columns &&
                        first_group >= 0 && first_group + groups < layout.groups();
    return inside ? static_cast<RowGroup<T> const*>(view) +
                        (first_group * layout.columns + first_column)
                  : nullptr;
  }

  /// Three rows of each of five neighbouring columns then lie in different banks.
  __device__ int pitch() const { return (groups + 1) / 2 * 16 + 3; }
  __device__ int cells() const { return columns * pitch(); }
  __device__ int pieces() const { return columns * groups; }
};

/// A group's eight rows of one column, and the row after them.
template <class T>
struct NineRows {
  RowGroup<T> group;
  T next;

  /// Rows outside the view are 0.
  __device__ static NineRows near_edge(void const* view, ViewLayout const& layout, int index,
                                       int column) {
    auto const* line = static_cast<RowGroup<T> const*>(view) + index * layout.columns;
    auto const width = [&](unsigned of) -> unsigned {
      return of < static_cast<unsigned>(layout.groups()) ? layout.columns : 0;
    };
    return {load_group(line, column, width(index)),
            load_group(line + layout.columns, column, width(index + 1)).rows[0]};
  }

  __device__ static NineRows inside(RowGroup<T> const* at, int columns) {
    using Word = std::array<T, 4 / sizeof(T)>;
    return {load_group(at, 0, 1),
            reinterpret_bits<Word>(__ldg(reinterpret_cast<float const*>(at + columns)))[0]};
  }
};

__device__ inline void make_cells(FloatCell* to, NineRows<float> const& left,
                                  NineRows<float> const& right) {
#pragma unroll
  for (int r = 0; r < kGroupRows; ++r) {
    auto const pair = [&](NineRows<float> const& of) {
      float const below = r + 1 < kGroupRows ? of.group.rows[(r + 1) % kGroupRows] : of.next;
      return float2{of.group.rows[r], below - of.group.rows[r]};
    };
    float2 const here = pair(left);
    to[r] = {here, {pair(right).x - here.x, pair(right).y - here.y}};
  }
}

/// Four instructions a cell, since each may take either half of a register for both of its own.
template <class Cell>
__device__ void make_cells(Cell* to, NineRows<Half> const& left, NineRows<Half> const& right) {
  auto const twice = [](NineRows<Half> const& of, int r) {
    auto const words = reinterpret_bits<std::array<unsigned, 4>>(of.group);
    __half2 const pair = halves_of(r < kGroupRows ? words[r / 2 % 4] : of.next.bits);
    return r % 2 == 0 ? __low2half2(pair) : __high2half2(pair);
  };
  __half2 const own = __floats2half2_rn(0.25f, -0.25f);
  __half2 const below = __floats2half2_rn(0, 0.25f);
#pragma unroll
  for (int r = 0; r < kGroupRows; ++r) {
    __half2 const here = __hfma2(twice(left, r + 1), below, __hmul2(twice(left, r), own));
    if constexpr (Cell::kNarrow) {
      to[r] = {bits_of(here)};
    } else {
      __half2 const across =
          __hfma2(twice(right, r + 1), below, __hfma2(twice(right, r), own, __hneg2(here)));
      to[r] = {bits_of(here), bits_of(across)};
    }
  }
}

__device__ inline float reciprocal(float value) {
  float result;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(value));
  return result;
}

/// Makes the cells of one group of one column. Neighbouring pieces are neighbouring columns.
/// `corner` is from the footprint.
template <class Cell, class T = Cell::Stored>
__device__ void stage_piece(Cell* cells, Footprint const& footprint, int piece, void const* view,
                            void const* corner, ViewLayout const& layout) {
  int const group = __float2int_rd((piece + 0.5f) * reciprocal(footprint.columns));
  int const column = piece - group * footprint.columns;
  std::array<NineRows<T>, 2> sides;
  if (corner != nullptr) {
    auto const* at = static_cast<RowGroup<T> const*>(corner) + (group * layout.columns + column);
    sides = {NineRows<T>::inside(at, layout.columns), NineRows<T>::inside(at + 1, layout.columns)};
  } else {
    int const index = footprint.first_group + group;
    int const left = footprint.first_column + column;
    sides = {NineRows<T>::near_edge(view, layout, index, left),
             NineRows<T>::near_edge(view, layout, index, left + 1)};
  }
  make_cells(cells + column * footprint.pitch() + group * kGroupRows, sides[0], sides[1]);
}

/// Interpolates between staged cells. Places count from a base pixel, plus this reader's shifts.
///
/// With float16 cells, the shifts put a place between 128 and 256, where one byte of the float is
/// the cell's number and the next two are the fraction: one instruction gives each. That leaves
/// places too coarse for float32 cells.
template <class Cell>
class CellReader {
  static constexpr bool kHalf = sizeof(typename Cell::Stored) == sizeof(Half);

 public:
  /// The cells are this many times smaller than the views' values.
  static constexpr float kScale = kHalf ? 4 : 1;

  /// The values at one fractional column.
  struct Line {
    std::byte const* cells;
    unsigned offset;
    unsigned stride;
    float fraction;

    __device__ float at(float row) const {
      unsigned at = offset;
      float const down = advance(row, sizeof(Cell), at);
      Cell const cell = *reinterpret_cast<Cell const*>(cells + at);
      float2 pair;
      if constexpr (Cell::kNarrow) {
        __half2 const across = halves_of(reinterpret_cast<Cell const*>(cells + at + stride)->here) -
                               halves_of(cell.here);
        pair = __half22float2(__hfma2(across, __float2half2_rn(fraction), halves_of(cell.here)));
      } else if constexpr (kHalf) {
        pair = __half22float2(
            __hfma2(halves_of(cell.across), __float2half2_rn(fraction), halves_of(cell.here)));
      } else {
        pair = {fmaf(cell.across.x, fraction, cell.here.x),
                fmaf(cell.across.y, fraction, cell.here.y)};
      }
      return fmaf(down, pair.y, pair.x);
    }
  };

  __device__ CellReader(Cell const* cells, int first_cell, Footprint const& footprint, int base_row,
                        int base_column)
      : cells_(reinterpret_cast<std::byte const*>(cells)),
        offset_(sizeof(Cell) * first_cell),
        stride_(sizeof(Cell) * footprint.pitch()) {
    int const row = base_row - footprint.first_group * kGroupRows;
    int const column = base_column - footprint.first_column;
    if constexpr (kHalf) {
      row_shift = static_cast<float>(Footprint::kLongest + row);
      column_shift = static_cast<float>(Footprint::kLongest + column);
    } else {
      offset_ += static_cast<unsigned>(row - kWholeBits) * unsigned{sizeof(Cell)} +
                 static_cast<unsigned>(column - kWholeBits) * stride_;
    }
  }

  __device__ Line line(float column) const {
    unsigned at = offset_;
    float const fraction = advance(column, stride_, at);
    return {cells_, at, stride_, fraction};
  }

  float row_shift = 0;
  float column_shift = 0;

 private:
  /// Adds the whole part of a place to an offset in bytes, and returns the fraction.
  __device__ static float advance(float place, unsigned stride, unsigned& offset) {
    if constexpr (kHalf) {
      offset = __dp2a_hi(stride, __float_as_uint(place), offset);
      return __uint_as_float(__float_as_uint(place) & 0xFF00FFFFU) - Footprint::kLongest;
    } else {
      Split const parts = split(place);
      offset += static_cast<unsigned>(parts.biased) * stride;
      return parts.fraction;
    }
  }

  std::byte const* cells_;
  unsigned offset_;
  unsigned stride_;
};

}  // namespace halfturn::gpu
