#pragma once

#include <cuda_runtime_api.h>
#include <cufft.h>

namespace halfturn::gpu {

/// Throws unless a call succeeded: `kResourceExhausted` for lack of memory, else `kDevice`.
/// `doing` completes "while ...". A fault in queued work surfaces at some later call.
void check(cudaError_t status, char const* doing);
void check(cufftResult status, char const* doing);

}  // namespace halfturn::gpu
