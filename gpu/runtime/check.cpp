#include "gpu/runtime/check.h"

#include "pipeline/core/error.h"

namespace halfturn::gpu {

void check(cudaError_t status, char const* doing) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Or the next launch's check would report it again.
  fail(status == cudaErrorMemoryAllocation ? ErrorCode::kResourceExhausted : ErrorCode::kDevice,
       "CUDA failed while {}: {} ({})", doing, cudaGetErrorString(status),
       cudaGetErrorName(status));
}

void check(cufftResult status, char const* doing) {
  if (status == CUFFT_SUCCESS) return;
  if (status == CUFFT_ALLOC_FAILED) {
    fail(ErrorCode::kResourceExhausted, "cuFFT ran out of device memory while {}", doing);
  }
  fail(ErrorCode::kDevice, "cuFFT failed while {}: status {}", doing, static_cast<int>(status));
}

}  // namespace halfturn::gpu
