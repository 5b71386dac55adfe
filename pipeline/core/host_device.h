#pragma once

/// Marks a function that both the CPU and the CUDA backend compile.
#ifdef __CUDACC__
#define HALFTURN_HD __host__ __device__
#else
#define HALFTURN_HD
#endif
