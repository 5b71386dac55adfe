#pragma once

#include <cuda_runtime_api.h>

#include <functional>
#include <span>
#include <typeindex>

#include "pipeline/compute/kernels/projecting.h"
#include "pipeline/compute/row_filtering.h"
#include "pipeline/compute/spreading.h"

// Each of these enqueues kernels on a stream of the current card. The caller checks the launch.

namespace halfturn::gpu {

/// What `halfturn tune` chooses.
struct BlockShapes {
  int map_threads = 256;  ///< A power of two, up to 256.
  int stack_rows = 16;    ///< Of the 128 pixels in a block of `launch_stack`: 8 or 16.
};

void launch_map(cudaStream_t stream, std::type_index kind, Extent3 extent, void const* kernel,
                BlockShapes const& shapes);

/// What a line step needs where its lines do not fit on the chip.
struct LinePasses {
  std::size_t cache_bytes;
  std::function<Complex*(std::size_t bytes)> scratch;
  std::function<void(FftShape const&, Complex*, FftDirection)> fft;
};

/// As `launch_map`, for a step of `LineCatalog`. `shared_bytes` is the most that a block can have.
void launch_line_step(cudaStream_t stream, std::type_index kind, Extent3 extent, void const* step,
                      std::size_t shared_bytes, LinePasses const& passes);

/// Whether one kernel can filter lines of this length, given the shared memory of a block.
bool suits_row_filter(int length, std::size_t shared_bytes);
/// The table that it needs for a length.
std::size_t twiddle_bytes(int length);
void launch_twiddles(cudaStream_t stream, int length, Complex* twiddles);
void launch_row_filter(cudaStream_t stream, RowFiltering const& work, Complex const* twiddles);

void launch_spread(cudaStream_t stream, Spreading const& work, PolarLines const& polar,
                   bool tensor_cores);

struct RayLaunch {
  cudaStream_t stream;
  Target target;
  Ray const* rays;  ///< In device memory.
  int count;
  bool has_negative_weights;
};

/// Any stack, on any card. `pitch` is the most detector columns between neighbours in a row.
void launch_stack(RayLaunch const& launch, double pitch, BlockShapes const& shapes);

/// A stack from float16 views, interpolated linearly, with voxels no larger than the views' pixels.
/// With footprints, every ray's weight must be 1.
void launch_tensor_stack(RayLaunch const& launch);
/// The same on Hopper, from rays that are `in_bundles`.
void launch_hopper_stack(RayLaunch const& launch, void const* lowest_view);

std::size_t level_scratch_bytes(RayLaunch const& launch);
void launch_level(RayLaunch const& launch, void* scratch);

inline constexpr int kTiltedEdge = 32;

/// `span` is how many detector columns a square of `kTiltedEdge` pixels can stretch over.
void launch_tilted(RayLaunch const& launch, double span);

struct GeneralLaunch {
  cudaStream_t stream;
  Target target;
  GeneralRay const* rays;  ///< In device memory.
  int count;
  bool upright;  ///< As `is_upright` says.
};

/// Any rays, interpolated linearly, on any card.
void launch_general(GeneralLaunch const& launch);

/// The same on Hopper's tensor cores, for thick volumes from upright cones that are not too wide.
/// Returns false, with nothing done, for others. `rays` is the host's copy.
bool try_hopper_cone(GeneralLaunch const& launch, std::span<GeneralRay const> rays);

/// The transpose of a stack, from float16 voxels that are no smaller than the views' pixels.
std::size_t tensor_projection_bytes(Extent3 shape);
void launch_tensor_projection(RayLaunch const& launch, ViewSums const& views, void* scratch);

}  // namespace halfturn::gpu
