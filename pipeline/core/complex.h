#pragma once

#include "pipeline/core/host_device.h"

namespace halfturn {

/// Laid out as FFTW's and cuFFT's single-precision complex types.
struct alignas(8) Complex {
  float re;
  float im;
};

HALFTURN_HD inline Complex operator*(Complex a, Complex b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

HALFTURN_HD inline Complex operator*(Complex a, float b) { return {a.re * b, a.im * b}; }

}  // namespace halfturn
