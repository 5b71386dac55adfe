#pragma once

#include <cmath>
#include <cstdint>

#include "pipeline/compute/kernels/scalar_math.h"
#include "pipeline/core/extent.h"
#include "pipeline/core/half.h"
#include "pipeline/core/value_range.h"

namespace halfturn {

/// Stores values as the nearest levels of a range. Those beyond it, and NaN, take its ends.
template <class Level>
struct Quantise {
  float const* values;
  Level* levels;
  Extent3 shape;
  float low;
  float per_value;

  static Quantise of(float const* values, Level* levels, Extent3 shape, ValueRange range) {
    if (range.high <= range.low) range.high = HUGE_VAL;  // All 0.
    return {values, levels, shape, static_cast<float>(range.low),
            static_cast<float>(highest() / (range.high - range.low))};
  }

  HALFTURN_HD static constexpr float highest() { return sizeof(Level) == 1 ? 255 : 65535; }

  HALFTURN_HD void operator()(Index3 i) const { store(shape.offset(i)); }

  HALFTURN_HD void store(std::int64_t at) const {
    float const level = (values[at] - low) * per_value + 0.5F;
    float const above = level > 0 ? level : 0;
    levels[at] = static_cast<Level>(static_cast<int>(above < highest() ? above : highest()));
  }
};

/// Over `shape`.
struct StoreHalves {
  float const* values;
  Half* halves;
  Extent3 shape;

  HALFTURN_HD void operator()(Index3 i) const {
    halves[shape.offset(i)] = to_half(values[shape.offset(i)]);
  }
};

/// The least and the greatest finite value of every `lanes`-th, or NaN. Over `{1, 1, lanes}`.
struct FoldExtremes {
  float const* values;
  std::int64_t count;
  float* extremes;
  int lanes;

  HALFTURN_HD void operator()(Index3 i) const {
    float low = NAN;
    float high = NAN;
    for (std::int64_t at = i.column; at < count; at += lanes) {
      float const value = is_finite(values[at]) ? values[at] : NAN;
      low = fminf(low, value);
      high = fmaxf(high, value);
    }
    extremes[i.column] = low;
    extremes[lanes + i.column] = high;
  }
};

/// Calls `body` with a `std::uint8_t` for uint8, and otherwise with a `std::uint16_t`.
template <class Body>
void with_level_type(DType dtype, Body const& body) {
  if (dtype == DType::kUint8) {
    body(std::uint8_t{});
  } else {
    body(std::uint16_t{});
  }
}

}  // namespace halfturn
