#pragma once

#include <cstdint>

#include "pipeline/core/host_device.h"

namespace halfturn {

/// A place in a three-dimensional array. `column` varies fastest in memory.
struct Index3 {
  int slice = 0;
  int row = 0;
  int column = 0;

  bool operator==(Index3 const&) const = default;
};

/// The size of a three-dimensional array, `[slices][rows][columns]`.
struct Extent3 {
  int slices = 1;
  int rows = 1;
  int columns = 1;

  HALFTURN_HD std::int64_t count() const { return std::int64_t{slices} * rows * columns; }

  /// Where element `i` lies in a contiguous array of this size.
  HALFTURN_HD std::int64_t offset(Index3 i) const {
    return (std::int64_t{i.slice} * rows + i.row) * columns + i.column;
  }

  bool operator==(Extent3 const&) const = default;
};

/// A block of an array.
struct Box {
  Index3 first;
  Extent3 shape;

  bool operator==(Box const&) const = default;
};

/// `count / size`, rounded up. Both are positive.
template <class T>
HALFTURN_HD constexpr T ceil_div(T count, T size) {
  return (count + size - 1) / size;
}

template <class T>
HALFTURN_HD constexpr T round_up(T count, T multiple) {
  return ceil_div(count, multiple) * multiple;
}

}  // namespace halfturn
