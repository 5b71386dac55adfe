#pragma once

#include <algorithm>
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
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  if constexpr (sizeof(T) == sizeof(Half)) {  // One instruction for five.
    std::uint32_t both = 0;
    asm("cvt.rn.satfinite.f16x2.f32 %0, %1, %2;" : "=r"(both) : "f"(value.im), "f"(value.re));
    return reinterpret_bits<StoredComplex<T>>(both);
  }
#endif
  return {from_float<T>(value.re), from_float<T>(value.im)};
}

/// A complex number in 32 bits, with two thirds of float16's rounding and far more range: 13 bits
/// for each part, and 6 for an exponent that they share.
struct PackedComplex {
  // Each part is the low bits of a float's fraction, which has a unit of 2^-11 of the larger one.
  static constexpr std::uint32_t kExponent = 0x7F800000;
  static constexpr std::uint32_t kLeast = (127 - 28 + 12) << 23;
  static constexpr std::uint32_t kZero = 1 << 12;

  std::uint32_t bits;

  HALFTURN_HD static PackedComplex of(Complex value) {
    auto const larger = reinterpret_bits<std::uint32_t>(fmaxf(fabsf(value.re), fabsf(value.im)));
    // The margin keeps a part from being rounded up to the next power of 2.
    std::uint32_t const exponent =
        std::max(larger + (12 << 23) + 0x1000, std::uint32_t{kLeast}) & kExponent;
    auto const part = [zero = reinterpret_bits<float>(exponent + kZero)](float of) {
      return reinterpret_bits<std::uint32_t>(of + zero);
    };
    return {part(value.re) * 0x2000 + (exponent * 7 - 8 * kLeast + part(value.im))};
  }

  HALFTURN_HD Complex value() const {
    std::uint32_t const exponent = (bits >> 26 << 23) + kLeast;
    auto const part = [exponent](std::uint32_t of) {
      return reinterpret_bits<float>((of & 0x1FFF) | exponent) -
             reinterpret_bits<float>(exponent + kZero);
    };
    return {part(bits >> 13), part(bits)};
  }
};

}  // namespace halfturn
