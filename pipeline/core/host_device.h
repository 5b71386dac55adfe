#pragma once

/// Marks a function that both the CPU and the CUDA backend compile.
#ifdef __CUDACC__
#define HALFTURN_HD __host__ __device__
#else
#define HALFTURN_HD
#endif

/// Before a loop: a GPU's thread then has the loads of several rounds under way at once.
#ifdef __CUDA_ARCH__
#define HALFTURN_LOAD_AHEAD _Pragma("unroll 16")
#else
#define HALFTURN_LOAD_AHEAD
#endif
