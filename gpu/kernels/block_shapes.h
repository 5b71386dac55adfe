#pragma once

#include "gpu/kernels/launch.h"

// The launches whose block shapes `halfturn tune` chooses.

namespace halfturn::gpu {

struct BlockShapes {
  int map_threads = 256;  ///< A power of two, up to 256.
  int stack_rows = 16;    ///< Of the 128 pixels in a block of `launch_stack`: 8 or 16.
};

void launch_map(cudaStream_t stream, std::type_index kind, Extent3 extent, void const* kernel,
                BlockShapes const& shapes);

/// Any stack, on any card. `pitch` is the most detector columns between neighbours in a row.
void launch_stack(RayLaunch const& launch, double pitch, BlockShapes const& shapes);

}  // namespace halfturn::gpu
