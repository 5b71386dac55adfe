// Stacks on Hopper's warpgroup tensor cores. A patch of 8 by 8 pixels sees at most 16 columns of a
// view, and the same 16 of four views that look almost the same way. A pixel takes only two of any
// four columns, so the products are sparse ones, at twice the rate: two of 64 x 64 x 32, each with
// 8 columns of all four views, add them to the patch in 64 slices. The window's layout is the one
// that those products read, so views go from memory to the tensor cores untouched: one warpgroup
// issues bulk copies into a ring, and the others only make the weights.

#include "gpu/kernels/hopper.cuh"
#include "gpu/kernels/launch.h"
#include "gpu/kernels/tensor_tile.cuh"
#include "gpu/runtime/check.h"
#include "gpu/runtime/driver.h"
#include "pipeline/compute/ray_bundles.h"

namespace halfturn::gpu {
namespace {

constexpr int kStages = 8;
constexpr int kBins = 42;  // The tile's diagonal, and a column at each end.
constexpr int kMiddleBin = 20;

// Each summing warpgroup has 3 by 2 patches, which fill its registers.
constexpr int kWarpgroups = 2;
constexpr int kAcross = 3;
constexpr int kDown = 4;
constexpr int kPatches = kAcross * kDown / kWarpgroups;
constexpr int kPairs = kPatches / 2;
constexpr int kSumThreads = 128 * kWarpgroups;
constexpr int kCopyWarps = 4;
constexpr int kThreads = kSumThreads + 32 * kCopyWarps;
using Tile = TensorTile<8 * kDown, 8 * kAcross>;

/// A phase is a place among four columns, in 16 bits, which wrap round. A word has two views'.
constexpr int kColumnPhase = 1 << 14;

__device__ unsigned phases_of(float first, float second) {
  return __float2int_rn(first * kColumnPhase) +
         (static_cast<unsigned>(__float2int_rn(second * kColumnPhase)) << 16);
}

struct alignas(16) Pose {
  float per_column;
  float per_row;
  float offset;    ///< From the second of a lane's first four columns to a centred patch's middle.
  unsigned terms;  ///< From `weighing_terms`.
};

/// Two patches, as lane `4 g + t` needs them. It weighs views `t / 2` and `t / 2 + 2` for both, and
/// chooses the columns of views `2 (t % 2)` and the next for patch `t / 2`.
struct alignas(16) Pair {
  std::array<unsigned, 2> rests;  ///< From their columns' middle to theirs, in float16.
  unsigned phases;                ///< Of the first pixel.
  unsigned starts;                ///< Of their columns, for `matrix_at`.
};

using StagedView = std::array<std::array<uint4, kBins>, kBlockGroups>;

struct alignas(128) Stage {
  std::array<uint4, 8> before;  ///< Zeros: a patch's 16 columns can overhang those that it needs.
  std::array<StagedView, kBundleViews> views;
  std::array<uint4, 8> after;
  std::array<std::array<Pose, 4>, 2> poses;          ///< Of each lane's two views, by `t`.
  std::array<uint4, 4> phase_steps;                  ///< To the next column and row, by `t`.
  std::array<Pair, kWarpgroups * kPairs * 4> pairs;  ///< By `[pair][t]`.
};

struct Shared {
  std::array<Stage, kStages> stages;
  std::array<Barrier, kStages> full;
  std::array<Barrier, kStages> empty;
};
static_assert(sizeof(Shared::stages) >= Tile::kStagedBytes);
using Sums = std::array<WideSums, kPatches>;

/// All views as one tensor of `[far][near][row group][half of a column]`. A view can begin
/// anywhere, so the first two count its distance from the lowest one.
struct Views {
  static constexpr int kNearShift = 4;
  static constexpr int kFarShift = 34;

  CUtensorMap tensor;
  std::byte const* lowest;

  static Views of(ViewLayout const& layout, void const* lowest) {
    static auto* const encode = HALFTURN_FROM(driver, cuTensorMapEncodeTiled);
    Views views{.lowest = static_cast<std::byte const*>(lowest)};
    std::array<cuuint64_t, 4> const sizes{2UL * layout.columns, 1UL * layout.groups(),
                                          1UL << (kFarShift - kNearShift), 1UL << 20};
    std::array<cuuint64_t, 3> const strides{sizeof(uint4) * layout.columns, 1UL << kNearShift,
                                            1UL << kFarShift};
    std::array<cuuint32_t, 4> const box{2 * kBins, kBlockGroups, 1, 1};
    std::array<cuuint32_t, 4> const steps{1, 1, 1, 1};
    check(encode(&views.tensor, CU_TENSOR_MAP_DATA_TYPE_UINT64, 4, const_cast<void*>(lowest),
                 sizes.data(), strides.data(), box.data(), steps.data(),
                 CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
                 CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
          "describing the views");
    return views;
  }

  __device__ int4 corner(void const* view, int group, int column) const {
    std::int64_t const distance = static_cast<std::byte const*>(view) - lowest;
    return {2 * column, group, static_cast<int>((distance & ((1L << kFarShift) - 1)) >> kNearShift),
            static_cast<int>(distance >> kFarShift)};
  }
};

__device__ float mean_of_four(float value) {
  value += __shfl_xor_sync(~0U, value, 1);
  return (value + __shfl_xor_sync(~0U, value, 2)) / 4;
}

/// One warp says where a bundle's views fall. `local` is that of view `lane % 4`.
__device__ void describe(LocalRay const& local, unsigned terms, Stage& stage, int lane) {
  float const per_column = mean_of_four(local.per_column);
  float const per_row = mean_of_four(local.per_row);
  float const offset = mean_of_four(local.offset);
  if (lane < 2 * kBundleViews) {
    int const half = lane / 4;
    stage.poses[lane % 4 / 2][lane % 2 * 2 + half] = {
        local.per_column, local.per_row, local.offset - offset + 6.5f - half * 4, terms};
  }
  __syncwarp();
  int const pair = lane / 4;
  int const t = lane % 4;
  if (pair >= kWarpgroups * kPairs) return;
  Pose const& first = stage.poses[t % 2][0];
  Pose const& second = stage.poses[t % 2][2];
  Pair made{};
#pragma unroll
  for (int p = 0; p < 2; ++p) {
    float const column = (2 * pair + p) % kAcross * 8 + 3.5f - Tile::kMiddleColumn;
    int const down = (2 * pair + p) / kAcross;
    float const row = down * 8 + 3.5f - Tile::kMiddleRow;
    float const bin = rintf(offset + column * per_column + row * per_row - 7.5f);
    auto const rest = [&](Pose const& pose) {
      return offset + column * pose.per_column + row * pose.per_row - bin - 7.5f;
    };
    auto const first_pixel = [&](Pose const& pose) {
      return rest(pose) + pose.offset + 1 - 3.5f * (pose.per_column + pose.per_row);
    };
    made.rests[p] = bits_of(__floats2half2_rn(rest(stage.poses[0][t]), rest(stage.poses[1][t])));
    if (p == t / 2) made.phases = phases_of(first_pixel(first), first_pixel(second));
    made.starts |=
        (shared_address(&stage.views) / sizeof(uint4) + kMiddleBin + __float2int_rn(bin)) %
            (1 << 14)
        << 16 * p;
  }
  stage.pairs[lane] = made;
  if (pair == 0) {
    stage.phase_steps[lane] = {phases_of(first.per_column, second.per_column),
                               phases_of(first.per_row, second.per_row)};
  }
}

/// Each of the copying warps takes a bundle in turn.
template <Weighing kWeighing>
__device__ void copy_views(Target const& target, Tile const& tile, Views const& views,
                           Ray const* rays, int bundles, Shared& shared) {
  int const lane = static_cast<int>(threadIdx.x % 32);
  for (unsigned step = threadIdx.x / 32 % kCopyWarps; step < bundles; step += kCopyWarps) {
    Ray const ray = rays[step * kBundleViews + lane % kBundleViews];
    LocalRay const local = tile.localise(ray);
    Stage& stage = shared.stages[step % kStages];
    Barrier& full = shared.full[step % kStages];
    if (step >= kStages) shared.empty[step % kStages].wait((step / kStages - 1) % 2);
    if (lane < kBundleViews) {
      int const column = min(max(local.base - kMiddleBin, -kBins), target.layout.columns);
      full.arrive_expecting(sizeof(StagedView));
      full.copy(&stage.views[lane], views.tensor, views.corner(ray.pixels, tile.group, column));
    }
    describe(local, weighing_terms<kWeighing>(ray.weight, local), stage, lane);
    __syncwarp();
    if (lane == 0) full.arrive();
  }
}

/// A bundle as one lane sees it: its two pixels of any patch, in its two views.
struct Sight {
  /// From the second and third of its four columns in each product, for a patch that is centred in
  /// its 16. Only distances near 0 matter, and those are precise in float16.
  std::array<FragmentA, 2> distances;
  std::array<unsigned, 2> terms;
  unsigned phases;  ///< Of its upper pixel, from a patch's first.
  unsigned row_phases;

  __device__ __forceinline__ Sight(Stage const& stage, int row, int column, int t) {
#pragma unroll
    for (int v = 0; v < 2; ++v) {
      Pose const pose = stage.poses[v][t];
      float const upper =
          fmaf(column - 3.5f, pose.per_column, fmaf(row - 3.5f, pose.per_row, pose.offset));
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        float const way = (i % 2 == 0 ? upper : upper + pose.per_row) - (i < 2 ? 0 : 8);
        distances[i / 2][2 * v + i % 2] = bits_of(__floats2half2_rn(way, way - 1));
      }
      terms[v] = pose.terms;
    }
    uint4 const steps = stage.phase_steps[t];
    phases = column * steps.x + row * steps.y;
    row_phases = steps.y;
  }

  /// A pixel takes the nearer of the two even columns in every four, and of the two odd ones.
  __device__ __forceinline__ unsigned choices(Pair const& pair) const {
    constexpr unsigned kAColumnOn = kColumnPhase * 0x10001U;
    unsigned const upper = phases + pair.phases;
    unsigned const lower = upper + row_phases;
    return (top_bits(upper + kAColumnOn, lower + kAColumnOn) & 0x22222222U) |
           (top_bits(upper, lower) & 0x88888888U) | 0x44444444U;
  }

  template <Weighing kWeighing>
  __device__ __forceinline__ FragmentA weights(int product, unsigned rests) const {
    FragmentA made;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      __half2 const rest = i < 2 ? __low2half2(halves_of(rests)) : __high2half2(halves_of(rests));
      __half2 const between = halves_of(distances[product][i]) + rest;
      made[i] = interpolation_weights<kWeighing>(__habs2(between) - __float2half2_rn(1),
                                                 halves_of(terms[i / 2]));
      pin(made[i]);
    }
    return made;
  }
};

/// Starts the products of a bundle. Each is weighed while the one before runs: the registers hold
/// no more. `before` is called once the last bundle's products have all finished.
template <Weighing kWeighing, class Before>
__device__ __forceinline__ void add_bundle(Sight const& sight, Pair const* pairs, Sums& sums,
                                           Before const& before) {
  Pair next = pairs[0];
#pragma unroll
  for (int p = 0; p < kPairs; ++p) {
    Pair const pair = next;
    unsigned choices = sight.choices(pair);
    pin(choices);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      FragmentA const weights = sight.weights<kWeighing>(i % 2, pair.rests[i / 2]);
      begin_products();
      unsigned const start = i < 2 ? pair.starts & 0xFFFF : pair.starts >> 16;
      auto const columns = matrix_at(start + i % 2 * 8, kBlockGroups * kBins, kBins);
      i < 2 ? start_product<0>(sums[2 * p], weights, choices, columns)
            : start_product<1>(sums[2 * p + 1], weights, choices, columns);
      group_products();
      if (i == 3 && p + 1 < kPairs) next = pairs[4 * (p + 1)];
      finish_products<1>();
      if (p + i == 0) before();
    }
  }
}

template <Weighing kWeighing>
__device__ __forceinline__ void sum_views(Target const& target, Tile const& tile, int bundles,
                                          Shared& shared) {
  int const thread = static_cast<int>(threadIdx.x);
  int const warpgroup = __shfl_sync(~0U, thread / 128, 0);
  int const row = thread / 32 % 4 * 2;
  int const column = thread % 32 / 4;
  int const t = thread % 4;
  Sums sums{};
  for (WideSums& patch : sums) {
    for (float& sum : patch) pin(sum);
  }
  for (unsigned step = 0; step < bundles; ++step) {
    Stage const& stage = shared.stages[step % kStages];
    shared.full[step % kStages].wait(step / kStages % 2);
    auto const release_last = [&] {
      __syncwarp();  // One lane speaks for the reads of all.
      if (step > 0 && thread % 32 == 0) shared.empty[(step - 1) % kStages].arrive();
    };
    add_bundle<kWeighing>(Sight(stage, row, column, t), &stage.pairs[warpgroup * kPairs * 4 + t],
                          sums, release_last);
  }
  finish_products<0>();
  for (WideSums& patch : sums) {
    for (float& sum : patch) pin(sum);
  }

  auto* staged = reinterpret_cast<float*>(&shared.stages);
  float* mine = staged + 2 * t * Tile::kPlane + row * 8 * kAcross + column;
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    meet<1, kSumThreads>();
#pragma unroll
    for (int i = 0; i < kPatches * 16; ++i) {
      int const p = warpgroup * kPatches + i / 16;
      mine[(i / 4 % 4 * 8 + i % 2) * Tile::kPlane + (p / kAcross * 8 + i / 2 % 2) * 8 * kAcross +
           p % kAcross * 8] = sums[i / 16][16 * half + i % 16];
    }
    meet<1, kSumThreads>();
    tile.write(target, staged, half * Tile::kStagedSlices, Tile::kStagedSlices, thread,
               kSumThreads);
  }
}

template <Weighing kWeighing>
__global__ void __launch_bounds__(kThreads, 1)
    hopper_kernel(__grid_constant__ Target const target, __grid_constant__ Views const views,
                  Ray const* __restrict__ rays, int bundles) {
  extern __shared__ Stage memory[];  // NOLINT(modernize-avoid-c-arrays)
  auto& shared = *reinterpret_cast<Shared*>(memory);
  int const thread = static_cast<int>(threadIdx.x);
  Tile const tile(target);
  if (!tile.exists(target)) return;
  if (!tile.has_work(target)) {
    tile.write(target, nullptr, 0, 2 * Tile::kStagedSlices, thread, kThreads);
    return;
  }
  if (thread < kStages) {
    shared.stages[thread].before = shared.stages[thread].after = {};
    shared.full[thread].initialise(kBundleViews + 1);
    shared.empty[thread].initialise(kSumThreads / 32);
    publish_stores();
  }
  __syncthreads();

  if (thread >= kSumThreads) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    copy_views<kWeighing>(target, tile, views, rays, bundles, shared);
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    sum_views<kWeighing>(target, tile, bundles, shared);
  }
}

}  // namespace

void launch_hopper_stack(RayLaunch const& launch, void const* lowest_view) {
  std::array const kernels{hopper_kernel<Weighing::kPositive>, hopper_kernel<Weighing::kSigned>,
                           hopper_kernel<Weighing::kFootprint>};
  auto* const kernel = kernels.at(static_cast<std::size_t>(weighing_of(launch)));
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, sizeof(Shared)),
        "reserving shared memory");
  kernel<<<Tile::blocks(launch.target), kThreads, sizeof(Shared), launch.stream>>>(
      launch.target, Views::of(launch.target.layout, lowest_view), launch.rays,
      launch.count / kBundleViews);
}

}  // namespace halfturn::gpu
