#pragma once

#include <cuda.h>

#include <cstdint>

#include "gpu/kernels/matrix.cuh"

// The sm_90a instructions that hopper_stack.cu and hopper_cone.cu use.

namespace halfturn::gpu {

/// A barrier in shared memory that counts arrivals and the bytes of bulk copies.
class Barrier {
 public:
  __device__ void initialise(int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address()), "r"(arrivals)
                 : "memory");
  }

  __device__ void arrive() {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address()) : "memory");
  }

  __device__ void arrive_expecting(unsigned bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address()),
                 "r"(bytes)
                 : "memory");
  }

  /// Waits for the end of the current or the latest round of this parity.
  __device__ void wait(unsigned parity) {
    unsigned done = 0;
    while (done == 0) {  // NOLINT(bugprone-infinite-loop): the assembly sets it.
      asm volatile(
          "{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, "
          "0, p; }"
          : "=r"(done)
          : "r"(address()), "r"(parity)
          : "memory");
    }
  }

  /// Copies a box of a tensor to shared memory, with zeros for what lies outside the tensor, and
  /// counts the bytes on this barrier when they are there.
  __device__ void copy(void* to, CUtensorMap const& tensor, int4 corner) {
    asm volatile(
        "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], "
        "[%1, {%2, %3, %4, %5}], [%6];" ::"r"(shared_address(to)),
        "l"(&tensor), "r"(corner.x), "r"(corner.y), "r"(corner.z), "r"(corner.w), "r"(address())
        : "memory");
  }

 private:
  __device__ unsigned address() const { return shared_address(&state_); }

  std::uint64_t state_;
};

/// Waits until so many threads have come to the barrier of that number. `__syncthreads` has 0.
template <int kNumber, int kThreads>
__device__ void meet() {
  asm volatile("bar.sync %0, %1;" ::"n"(kNumber), "n"(kThreads) : "memory");
}

/// Lets bulk copies and warpgroup products see this thread's ordinary stores to shared memory.
__device__ inline void publish_stores() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/// A warpgroup's share of a 64 by 64 matrix: as `multiply_add`'s sums, for each 8 columns in turn.
using WideSums = std::array<float, 32>;

/// A 32 by 64 matrix in shared memory, in blocks of 8 by 8 whose rows are 16 bytes apart. The first
/// is at `start`, and the others at those distances in each direction. All count 16 bytes.
__device__ inline std::uint64_t matrix_at(unsigned start, unsigned down, unsigned across) {
  return std::uint64_t{across} << 32 | (start + (down << 16));
}

/// Comes between changes to the registers of `start_product` and its call.
__device__ inline void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

/// Starts `sums += a b`. Each of the four warps gives 16 rows of `a`, with only two of every four
/// columns: lane `4 g + t` has those of the fours `t` and `t + 4`. Each four bits of `choices` say
/// which two they are. Lanes `4 g + 2 kGivers` and the next give them, for 16 columns each: first
/// for row `g`, and then for row `g + 8`.
template <int kGivers>
__device__ __forceinline__ void start_product(WideSums& sums, FragmentA const& a, unsigned choices,
                                              std::uint64_t b) {
  asm volatile(
      "wgmma.mma_async.sp.sync.aligned.m64n64k32.f32.f16.f16 "
      "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "
      "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31}, "
      "{%32, %33, %34, %35}, %36, %37, %38, 1, 1, 1, 1;"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3]), "+f"(sums[4]), "+f"(sums[5]),
        "+f"(sums[6]), "+f"(sums[7]), "+f"(sums[8]), "+f"(sums[9]), "+f"(sums[10]), "+f"(sums[11]),
        "+f"(sums[12]), "+f"(sums[13]), "+f"(sums[14]), "+f"(sums[15]), "+f"(sums[16]),
        "+f"(sums[17]), "+f"(sums[18]), "+f"(sums[19]), "+f"(sums[20]), "+f"(sums[21]),
        "+f"(sums[22]), "+f"(sums[23]), "+f"(sums[24]), "+f"(sums[25]), "+f"(sums[26]),
        "+f"(sums[27]), "+f"(sums[28]), "+f"(sums[29]), "+f"(sums[30]), "+f"(sums[31])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "r"(choices), "n"(kGivers));
}

/// Makes a group of the products that were started since the last.
__device__ inline void group_products() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

/// Waits for all groups but the last `kLeft`.
template <int kLeft>
__device__ void finish_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kLeft) : "memory");
}

/// A byte of ones for each of the four halves whose top bit is set, and of zeros for the others.
__device__ inline unsigned top_bits(unsigned first, unsigned second) {
  unsigned bytes = 0;
  asm("prmt.b32 %0, %1, %2, 0xFDB9;" : "=r"(bytes) : "r"(first), "r"(second));
  return bytes;
}

/// Keeps the compiler from moving a use of `value` to before this point, or a change to after it.
__device__ inline void pin(float& value) { asm volatile("" : "+f"(value)::"memory"); }
__device__ inline void pin(unsigned& value) { asm volatile("" : "+r"(value)::"memory"); }

}  // namespace halfturn::gpu
