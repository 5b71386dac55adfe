#pragma once

#include <cmath>
#include <cstdint>

#include "pipeline/core/complex.h"
#include "pipeline/core/half.h"

namespace halfturn {

/// A complex number in memory. `T` is `Half` or `float`.
template <class T>
struct alignas(2 * sizeof(T)) StoredComplex {
  T re;
  T im;

  HALFTURN_HD Complex value() const { return {to_float(re), to_float(im)}; }
};

template <class T>
HALFTURN_HD StoredComplex<T> stored(Complex value) {
  return {from_float<T>(value.re), from_float<T>(value.im)};
}

/// A complex number in 32 bits, with two thirds of float16's rounding and far more range: 13 bits
/// for each part, and 6 for an exponent that they share.
struct PackedComplex {
  static constexpr std::uint32_t kLeastExponent = 127 - 28;

  std::uint32_t bits;

  HALFTURN_HD static PackedComplex of(Complex value) {
    // The margin keeps a part from being rounded up to the next power of 2.
    float const larger = fmaxf(fmaxf(fabsf(value.re), fabsf(value.im)) * 1.001f, 0x1p-28f);
    std::uint32_t const exponent = reinterpret_bits<std::uint32_t>(larger) >> 23;
    // Adding this leaves a part's 13 bits at the bottom of the sum's.
    auto const shift = reinterpret_bits<float>(((exponent + 12) << 23) + 0x400000);
    return {reinterpret_bits<std::uint32_t>(value.re + shift) << 19 |
            (reinterpret_bits<std::uint32_t>(value.im + shift) & 0x1FFF) << 6 |
            ((exponent - kLeastExponent) & 63)};
  }

  HALFTURN_HD Complex value() const {
    auto const unit = reinterpret_bits<float>(((bits & 63) + kLeastExponent - 30) << 23);
    auto const part = [&](std::uint32_t top) {
      return unit * static_cast<float>(static_cast<std::int32_t>(top & 0xFFF80000U));
    };
    return {part(bits), part(bits << 13)};
  }
};

}  // namespace halfturn
