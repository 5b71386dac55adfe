// Stacks on Hopper's warpgroup tensor cores. A patch of 8 by 8 pixels sees at most 16 columns of
// any view, so one 64 x 64 x 16 product adds a view to the patch in 64 slices. The window's layout
// is the one that those products read, so views go from memory to the tensor cores untouched: one
// warpgroup issues bulk copies into a ring, and the others only make the weights.

#include <cstdlib>

#include "gpu/kernels/hopper.cuh"
#include "gpu/kernels/launch.h"
#include "gpu/kernels/tensor_tile.cuh"
#include "gpu/runtime/check.h"

namespace halfturn::gpu {
namespace {

constexpr int kViews = 4;  // In a stage: one for each copying warp.
constexpr int kStages = 4;

template <int kGroupsT, int kAcrossT, int kDownT, int kBatch, int kBins>
struct Config {
  static constexpr int kWarpgroups = kGroupsT;
  static constexpr int kAcross = kAcrossT;
  static constexpr int kDown = kDownT;
  static constexpr int kPatches = kAcross * kDown;
  static constexpr int kSumThreads = 128 * kWarpgroups;
  using Tile = TensorTile<8 * kDown * kWarpgroups, 8 * kAcross>;

  struct alignas(8) Patch {
    unsigned start;  ///< Of its columns, as half of a matrix descriptor.
    unsigned rest;   ///< How far its middle is from theirs, twice, in float16.
  };

  struct alignas(16) Pose {
    float per_column;
    float per_row;
    unsigned weight;
    alignas(16) std::array<Patch, kWarpgroups * kPatches> patches;
  };

  using StagedView = std::array<std::array<uint4, kBins>, kBlockGroups>;

  struct Shared {
    std::array<StagedView, kStages * kViews> views;
    std::array<Pose, kStages * kViews> poses;
    std::array<Barrier, kStages> full;
    std::array<Barrier, kStages> empty;
  };
  static_assert(sizeof(Shared::views) >= Tile::kStagedBytes);
  using Sums = std::array<WideSums, kPatches>;

  /// One warp describes a view and copies the columns that carry weight. The other columns keep
  /// finite values from before, and row groups outside the view keep their zeros.
  __device__ static void fetch(Target const& target, Tile const& tile, Ray const& ray,
                               Shared& shared, int slot) {
    int const lane = static_cast<int>(threadIdx.x % 32);
    LocalRay const local = tile.localise(ray);
    float const reach = Tile::reach(local);
    int const first = __float2int_rd(local.offset - reach) - 5;
    StagedView& view = shared.views[slot];
    Pose& pose = shared.poses[slot];
    if (lane < kWarpgroups * kPatches) {
      int const row = lane / kAcross * 8;
      float const start = local.offset - first - 7.5f +
                          (lane % kAcross * 8 + 3.5f - Tile::kMiddleColumn) * local.per_column +
                          (row + 3.5f - Tile::kMiddleRow) * local.per_row;
      int const bin = __float2int_rn(start);
      pose.patches[lane] = {matrix_start(&view[0][bin]), bits_of(__float2half2_rn(start - bin))};
    }
    if (lane == 0) {
      pose.per_column = local.per_column;
      pose.per_row = local.per_row;
      pose.weight = bits_of(__float2half2_rn(ray.weight));
    }

    int const origin = local.base + first;  // The detector column of bin 0.
    int const needed = __float2int_rd(local.offset + reach) + 2 - first;
    int const begin = max(5, -origin);
    int const end = ray.pixels != nullptr ? min(needed, target.layout.columns - origin) : 0;
    if (begin > 5 || end < needed) {
      for (int bin = lane; bin < kBins; bin += 32) {
        for (int g = 0; (bin < begin || bin >= end) && g < kBlockGroups; ++g) view[g][bin] = {};
      }
      publish_stores();
    }
    int const first_group = max(0, -tile.group);
    int const end_group = min(kBlockGroups, target.layout.groups() - tile.group);
    unsigned const bytes = sizeof(uint4) * max(0, end - begin);
    Barrier& full = shared.full[slot / kViews];
    __syncwarp();
    if (lane == 0) full.arrive_expecting(bytes * (end_group - first_group));
    __syncwarp();
    if (bytes > 0 && lane >= first_group && lane < end_group) {
      full.copy(&view[lane][begin],
                static_cast<uint4 const*>(ray.pixels) +
                    ((tile.group + lane) * target.layout.columns + origin + begin),
                bytes);
    }
  }

  __device__ static void copy_views(Target const& target, Tile const& tile, Ray const* rays,
                                    int count, Shared& shared) {
    int const steps = ceil_div(count, kViews);
    int const warp = static_cast<int>(threadIdx.x / 32 % kViews);
    for (int step = 0; step < steps; ++step) {
      int const view = step * kViews + warp;
      Ray const ray = view < count ? rays[view] : Ray{};
      if (step >= kStages) shared.empty[step % kStages].wait((step / kStages - 1) % 2);
      fetch(target, tile, ray, shared, step % kStages * kViews + warp);
    }
  }

  template <bool kSigned>
  __device__ __forceinline__ static void add_view(Pose const& pose, int warpgroup, float3 place,
                                                  Sums& sums) {
    // From this lane's pixels to its columns, for a patch that is centred in its 16 columns. Only
    // distances near 0 matter, and those are precise in float16.
    float const upper = place.x * pose.per_column + place.y * pose.per_row + place.z;
    float const lower = upper + pose.per_row;
    std::array<__half2, 4> const distances{
        __floats2half2_rn(upper, upper - 1), __floats2half2_rn(lower, lower - 1),
        __floats2half2_rn(upper - 8, upper - 9), __floats2half2_rn(lower - 8, lower - 9)};
#pragma unroll
    for (int first = 0; first < kPatches; first += kBatch) {
      std::array<FragmentA, kBatch> weights;
      std::array<unsigned, kBatch> starts;
#pragma unroll
      for (int p = 0; p < kBatch; ++p) {
        Patch const patch = pose.patches[warpgroup * kPatches + first + p];
        starts[p] = patch.start;
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          weights[p][i] = interpolation_weights<kSigned>(distances[i] + halves_of(patch.rest),
                                                         halves_of(pose.weight));
          pin(weights[p][i]);
        }
      }
      begin_products();
#pragma unroll
      for (int p = 0; p < kBatch; ++p) {
        start_product(sums[first + p], weights[p], starts[p], matrix_stride(sizeof(uint4) * kBins));
      }
      finish_products();
    }
  }

  __device__ static void meet() { asm volatile("bar.sync 1, %0;" ::"n"(kSumThreads) : "memory"); }

  template <bool kSigned>
  __device__ __forceinline__ static void sum_views(Target const& target, Tile const& tile,
                                                   int count, Shared& shared) {
    int const thread = static_cast<int>(threadIdx.x);
    int const warpgroup = __shfl_sync(~0U, thread / 128, 0);
    int const row = thread / 32 % 4 * 2;
    int const column = thread % 32 / 4;
    float3 const place{column - 3.5f, row - 3.5f, 7.5f - 2 * (thread % 4)};
    Sums sums{};
    for (WideSums& patch : sums) {
      for (float& sum : patch) pin(sum);
    }
    unsigned const steps = ceil_div(count, kViews);
    for (unsigned step = 0; step < steps; ++step) {
      shared.full[step % kStages].wait(step / kStages % 2);
#pragma unroll
      for (int v = 0; v < kViews; ++v) {
        add_view<kSigned>(shared.poses[step % kStages * kViews + v], warpgroup, place, sums);
      }
      if (thread % 32 == 0) shared.empty[step % kStages].arrive();
    }
    for (WideSums& patch : sums) {
      for (float& sum : patch) pin(sum);
    }

    auto* staged = reinterpret_cast<float*>(&shared.views);
    float* mine = staged + 2 * (thread % 4) * Tile::kPlane +
                  (warpgroup * 8 * kDown + row) * 8 * kAcross + column;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      meet();
#pragma unroll
      for (int i = 0; i < kPatches * 16; ++i) {
        int const p = i / 16;
        mine[(i / 4 % 4 * 8 + i % 2) * Tile::kPlane + (p / kAcross * 8 + i / 2 % 2) * 8 * kAcross +
             p % kAcross * 8] = sums[p][16 * half + i % 16];
      }
      meet();
      tile.write(target, staged, half * Tile::kStagedSlices, Tile::kStagedSlices, thread,
                 kSumThreads);
    }
  }
};

template <class C, bool kSigned>
__global__ void __launch_bounds__(C::kSumThreads + 128, 1)
    hopper_kernel(__grid_constant__ Target const target, Ray const* __restrict__ rays, int count) {
  extern __shared__ uint4 memory[];  // NOLINT(modernize-avoid-c-arrays)
  auto& shared = *reinterpret_cast<typename C::Shared*>(memory);
  constexpr int kThreads = C::kSumThreads + 128;
  int const thread = static_cast<int>(threadIdx.x);
  typename C::Tile const tile(target);
  if (!tile.exists(target)) return;
  if (!tile.has_work(target)) {
    tile.write(target, nullptr, 0, 2 * C::Tile::kStagedSlices, thread, kThreads);
    return;
  }
  for (unsigned i = thread; i < sizeof shared.views / sizeof(uint4); i += kThreads) memory[i] = {};
  if (thread < kStages) {
    shared.full[thread].initialise(kViews);
    shared.empty[thread].initialise(C::kSumThreads / 32);
  }
  publish_stores();
  __syncthreads();

  if (thread >= C::kSumThreads) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(C::kWarpgroups == 3 ? 32 : 40));
    C::copy_views(target, tile, rays, count, shared);
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(C::kWarpgroups == 3 ? 160 : 232));
    C::template sum_views<kSigned>(target, tile, count, shared);
  }
}

template <class C>
void launch_as(RayLaunch const& launch) {
  auto* const kernel =
      launch.has_negative_weights ? hopper_kernel<C, true> : hopper_kernel<C, false>;
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             sizeof(typename C::Shared)),
        "reserving shared memory");
  kernel<<<C::Tile::blocks(launch.target), C::kSumThreads + 128, sizeof(typename C::Shared),
           launch.stream>>>(launch.target, launch.rays, launch.count);
}

}  // namespace

void launch_hopper_stack(RayLaunch const& launch) {
  char const* tune = std::getenv("TUNE_SHAPE");
  int const shape = tune != nullptr ? std::atoi(tune) : 0;
  if (shape == 0) launch_as<Config<2, 3, 2, 3, 53>>(launch);
  if (shape == 1) launch_as<Config<3, 3, 1, 3, 53>>(launch);
  if (shape == 2) launch_as<Config<2, 3, 2, 3, 56>>(launch);
}

}  // namespace halfturn::gpu
