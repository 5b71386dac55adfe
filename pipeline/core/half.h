#pragma once

#include <cstdint>
#include <cstring>

#include "pipeline/core/host_device.h"

namespace halfturn {

/// An IEEE 754 binary16 number, for storage. Arithmetic is done in float.
struct Half {
  std::uint16_t bits;
};

inline constexpr float kHalfMax = 65504.0f;

template <class To, class From>
HALFTURN_HD To reinterpret_bits(From const& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

// The host versions have no branches, so that loops over them vectorise on any processor.

HALFTURN_HD inline float to_float(Half value) {
#ifdef __CUDA_ARCH__
  float result;
  asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(value.bits));
  return result;
#else
  std::uint32_t const magnitude = value.bits & 0x7FFFU;
  std::uint32_t const normal = (magnitude << 13) + (magnitude >= 0x7C00U ? 224U << 23 : 112U << 23);
  auto const subnormal =
      reinterpret_bits<std::uint32_t>(static_cast<float>(static_cast<int>(magnitude)) * 0x1p-24f);
  return reinterpret_bits<float>((magnitude < 0x400U ? subnormal : normal) | (value.bits & 0x8000U)
                                                                                 << 16);
#endif
}

/// Rounds to nearest, and saturates at the largest finite value instead of overflowing.
HALFTURN_HD inline Half to_half(float value) {
  value = value > kHalfMax ? kHalfMax : value;
  value = value < -kHalfMax ? -kHalfMax : value;
#ifdef __CUDA_ARCH__
  Half result;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(result.bits) : "f"(value));
  return result;
#else
  auto const bits = reinterpret_bits<std::uint32_t>(value);
  std::uint32_t const magnitude = bits & 0x7FFFFFFFU;
  // Floats near 0.5 are 2^-24 apart, as subnormal halves are, so the addition does the rounding.
  std::uint32_t const subnormal =
      reinterpret_bits<std::uint32_t>(reinterpret_bits<float>(magnitude) + 0.5f) - 0x3F000000U;
  std::uint32_t const normal = (magnitude - (112U << 23) + 0xFFFU + (magnitude >> 13 & 1U)) >> 13;
  std::uint32_t const finite = magnitude < (113U << 23) ? subnormal : normal;
  std::uint32_t const sign = bits >> 16 & 0x8000U;
  return {static_cast<std::uint16_t>((magnitude > 0x7F800000U ? 0x7E00U : finite) | sign)};
#endif
}

HALFTURN_HD inline float to_float(float value) { return value; }

/// Converts to a storage type, `Half` or `float`.
template <class T>
HALFTURN_HD T from_float(float value) {
  if constexpr (sizeof(T) == sizeof(Half)) {
    return to_half(value);
  } else {
    return value;
  }
}

}  // namespace halfturn
