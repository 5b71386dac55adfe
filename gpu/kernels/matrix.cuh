#pragma once

#include <cuda_fp16.h>

#include <array>

#include "pipeline/core/half.h"

namespace halfturn::gpu {

/// A warp's share of a 16 by 16 matrix of halves. Lane `4 g + t` holds, in this order, rows `g` and
/// `g + 8` of columns `2 t` and `2 t + 1`, then the same rows of the two columns 8 further on.
using FragmentA = std::array<unsigned, 4>;

/// `sums += a b` for a 16 by 8 `b`. Lane `4 g + t` holds column `g` of `b`, in the rows that are
/// its columns of `a`; and of `sums`, columns `2 t` and `2 t + 1` of row `g`, then of row `g + 8`.
__device__ inline void multiply_add(std::array<float, 4>& sums, FragmentA const& a, unsigned b0,
                                    unsigned b1) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
  __trap();
#else
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
      "{%0,%1,%2,%3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
#endif
}

/// The same with only the first 8 columns of `a` and rows of `b`.
__device__ inline void multiply_add(std::array<float, 4>& sums, unsigned a0, unsigned a1,
                                    unsigned b) {
  asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, "
      "{%0,%1,%2,%3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a0), "r"(a1), "r"(b));
}

__device__ inline unsigned bits_of(__half2 const& pair) {
  return reinterpret_cast<unsigned const&>(pair);
}
__device__ inline __half2 halves_of(unsigned bits) {
  return reinterpret_cast<__half2 const&>(bits);
}

__device__ inline unsigned shared_address(void const* pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

}  // namespace halfturn::gpu
