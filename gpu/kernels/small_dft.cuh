#pragma once

#include <array>
#include <numbers>

#include "pipeline/core/complex.h"

// Forward transforms that one thread does in its registers, with constant factors.

namespace halfturn::gpu {

/// exp(-2 pi i k / kLength) for each k, from the exponential's series.
template <int kLength>
constexpr std::array<Complex, kLength> roots_of_unity() {
  std::array<Complex, kLength> roots{};
  for (int k = 0; k < kLength; ++k) {
    double const angle = -2 * std::numbers::pi * k / kLength;
    std::array<double, 4> sums{};  // Of the terms in 1, i, -1 and -i.
    double term = 1;
    for (int n = 0; n < 40; ++n) {
      sums[n % 4] += term;
      term *= angle / (n + 1);
    }
    roots[k] = {static_cast<float>(sums[0] - sums[2]), static_cast<float>(sums[1] - sums[3])};
  }
  return roots;
}

/// `value` times exp(-2 pi i k / kLength), for a `k` that is constant once loops are unrolled.
template <int kLength>
__device__ __forceinline__ Complex turned(Complex value, int k) {
  constexpr std::array<Complex, kLength> kRoots = roots_of_unity<kLength>();
  k %= kLength;
  if (k == 0) return value;
  if (4 * k == kLength) return {value.im, -value.re};
  if (2 * k == kLength) return {-value.re, -value.im};
  if (4 * k == 3 * kLength) return {-value.im, value.re};
  return value * kRoots[k];
}

constexpr int least_factor(int number) {
  int factor = 2;
  while (number % factor != 0) ++factor;
  return factor;
}

/// Cooley and Tukey's decimation in time. A large prime factor makes it slow.
template <int kLength>
__device__ __forceinline__ void small_dft(std::array<Complex, kLength>& values) {
  constexpr int kRadix = least_factor(kLength);
  constexpr int kRest = kLength / kRadix;
  std::array<std::array<Complex, kRest>, kRadix> parts;
#pragma unroll
  for (int n = 0; n < kLength; ++n) parts[n % kRadix][n / kRadix] = values[n];
  if constexpr (kRest > 1) {
#pragma unroll
    for (int p = 0; p < kRadix; ++p) {
      small_dft<kRest>(parts[p]);
#pragma unroll
      for (int k = 0; k < kRest; ++k) parts[p][k] = turned<kLength>(parts[p][k], p * k);
    }
  }
#pragma unroll
  for (int k = 0; k < kLength; ++k) {
    values[k] = parts[0][k % kRest];
#pragma unroll
    for (int p = 1; p < kRadix; ++p) {
      Complex const term = turned<kRadix>(parts[p][k % kRest], p * (k / kRest));
      values[k] = {values[k].re + term.re, values[k].im + term.im};
    }
  }
}

}  // namespace halfturn::gpu
