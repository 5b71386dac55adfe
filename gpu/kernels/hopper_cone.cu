// Upright cones on Hopper's tensor cores. All voxels of a pillar fall on one column, so
// interpolating between columns is a product: (4 by 4 pillars x 8 columns) by (8 columns x 8
// slices). Each pillar has its own magnification, but in one slice the 16 fall within about a row
// of each other. So the product is taken of the row nearest to all, and of the slope and the bend
// of the rows there, and a voxel `d` rows further on gets `value + (d slope + |d| bend) / 2`. Where
// the 16 lie further apart, the bends of further rows are added. Eight warps sum two patches each,
// which leaves them the registers to overlap their products, and four more prepare the views.

#include "gpu/kernels/cone_sight.cuh"
#include "gpu/kernels/hopper.cuh"
#include "gpu/kernels/launch.h"
#include "gpu/runtime/check.h"

namespace halfturn::gpu {
namespace {

using namespace cone;

constexpr int kWarpPatches = 2;
constexpr int kSumThreads = 32 * kPatches / kWarpPatches;
constexpr int kCopyThreads = 128;
constexpr int kThreads = kSumThreads + kCopyThreads;
constexpr int kPairs = 3;  // Of views, which are summed together.
constexpr int kStages = 2 * kPairs;
constexpr int kBatch = kCopyThreads / kPatches;  // The views that are looked at together.

constexpr float kValueScale = 0.25f;  // So that no bend overflows.

struct Stage {
  /// Each is a pixel and the one to its right, by `[column / 2][row]`.
  std::array<unsigned, kMostColumns / 2 * kPitch> cells;
  std::array<Pillars, kEdge * kEdge / 2> pillars;
  std::array<Course, kPatches> courses;
};

struct Shared {
  std::array<std::array<Sight, kPatches>, kBatch> sights;
  std::array<Source, kBatch> sources;
  std::array<Stage, kStages> stages;  ///< Not first, since the row above a run's last may be read.
  std::array<Barrier, kPairs> full;
  std::array<Barrier, kPairs> empty;
};

using Sums = std::array<std::array<float, 4>, kRuns>;
using WarpSums = std::array<Sums, kWarpPatches>;
using Eight = std::array<unsigned, 2>;  ///< The first half of a `FragmentA`.

__device__ Index3 first_voxel(int patch) {
  return {static_cast<int>(blockIdx.z) * kSlices,
          static_cast<int>(blockIdx.y) * kEdge + patch / 4 * 4,
          static_cast<int>(blockIdx.x) * kEdge + patch % 4 * 4};
}

/// A row group of one column and of the next, on its way to the cells.
struct Piece {
  std::array<RowGroup<Half>, 2> sides;
  int cell;

  template <bool kInside>
  __device__ __forceinline__ static Piece of(Source const& source, ViewLayout const& layout,
                                             int index) {
    Footprint const& footprint = source.footprint;
    int const group = __float2int_rd((index + 0.5f) * source.per_column);
    int const pair = index - group * footprint.columns;
    int const column = 2 * pair;
    auto const* at = source.corner + static_cast<unsigned>(group * layout.columns + column);
    auto const side = [&](int i) {
      bool const held = static_cast<unsigned>(footprint.first_group + group) < layout.groups() &&
                        static_cast<unsigned>(footprint.first_column + column + i) < layout.columns;
      return load_group(at + i, 0, kInside || held);
    };
    return {{side(0), side(1)}, pair * kPitch + group * kGroupRows};
  }

  __device__ __forceinline__ void put(Stage& stage) const {
    auto const words = reinterpret_bits<std::array<std::array<unsigned, 4>, 2>>(sides);
    auto const made = [&](int r) {
      unsigned const both =
          __byte_perm(words[0][r / 2], words[1][r / 2], r % 2 == 0 ? 0x5410 : 0x7632);
      return bits_of(halves_of(both) * __float2half2_rn(kValueScale));
    };
    reinterpret_cast<uint4*>(&stage.cells[cell])[0] = {made(0), made(1), made(2), made(3)};
    reinterpret_cast<uint4*>(&stage.cells[cell])[1] = {made(4), made(5), made(6), made(7)};
  }
};

/// Those that a thread has on their way at once.
using Pieces = std::array<Piece, 2>;

/// The view's last piece stands in for any beyond it, so that no load waits for a branch.
template <bool kInside>
__device__ __forceinline__ Pieces pieces_from(int first, Source const& source,
                                              ViewLayout const& layout) {
  int const last = max(source.footprint.pieces() - 1, 0);
  Pieces pieces;
#pragma unroll
  for (Piece& piece : pieces) {
    piece = Piece::of<kInside>(source, layout, min(first, last));
    first += kCopyThreads;
  }
  return pieces;
}

/// A tile goes towards the views' nearer edge, so that it can stop once it has left them.
__device__ bool is_reversed(Target const& target, GeneralRay const& ray) {
  Index3 const at = first_voxel(0);
  double const row =
      ray.row.at(at.slice + kSlices / 2.0, at.row, at.column) / ray.depth.at(0, at.row, at.column);
  return (2 * row - target.layout.rows) * ray.row.per_slice < 0;
}

__device__ __forceinline__ void prepare_views(Target const& target, GeneralRay const* rays,
                                              int count, float largest_weight, Shared& shared) {
  unsigned const thread = threadIdx.x % kCopyThreads;
  Index3 const from = first_voxel(thread % kPatches);
  bool const wanted = target.mask.touches(from.row, from.column, 4, 4);
  bool const reversed = is_reversed(target, rays[0]);
  for (unsigned view = 0; view < round_up(count, 2); ++view) {
    if (view % kBatch == 0) {
      int const mine = static_cast<int>(view + thread / kPatches);
      GeneralRay const& ray = rays[min(mine, count - 1)];
      meet<2, kCopyThreads>();
      Source source;
      look(target, ray, mine < count ? ray.weight / largest_weight : 0, from, reversed, wanted,
           shared.sights[thread / kPatches][thread % kPatches], source);
      if (thread % kPatches == 0) shared.sources[thread / kPatches] = source;
      meet<2, kCopyThreads>();
    }
    Source const source = shared.sources[view % kBatch];
    // They arrive while the pillars are made.
    Pieces const pieces = source.inside ? pieces_from<true>(thread, source, target.layout)
                                        : pieces_from<false>(thread, source, target.layout);
    Stage& stage = shared.stages[view % kStages];
    unsigned const pair = view / 2 % kPairs;
    if (view >= kStages && view % 2 == 0) shared.empty[pair].wait((view / kStages - 1) % 2);
    Sight const sight = shared.sights[view % kBatch][thread / 8];
    if (thread % 8 == 0) stage.courses[thread / 8] = sight.course;
    stage.pillars[thread] = sight.pillars(thread % 8);
    if (static_cast<int>(thread) < source.footprint.pieces()) {
#pragma unroll
      for (Piece const& piece : pieces) piece.put(stage);
    }
#pragma unroll 1
    for (int i = thread + pieces.size() * kCopyThreads; i < source.footprint.pieces();
         i += kCopyThreads) {
      Piece::of<false>(source, target.layout, i).put(stage);
    }
    __syncwarp();
    if (thread % 32 == 0 && view % 2 == 1) shared.full[pair].arrive();
  }
}

/// The same number, which the compiler can then neither work out again nor recognise.
__device__ unsigned kept(unsigned value) { return __shfl_xor_sync(~0U, value, 0); }

__device__ Course read_anew(Course const& course) {
  uint4 words;
  asm volatile("ld.volatile.shared.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
               : "r"(shared_address(&course)));
  return reinterpret_bits<Course>(words);
}

/// `a b + c` in float16, for an 8 by 8 `b`. A lane gets two neighbouring slices of its two pillars.
__device__ __forceinline__ Eight product(Eight const& a, unsigned b, Eight c = {}) {
  asm("mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%0,%1}, {%2,%3}, {%4}, {%0,%1};"
      : "+r"(c[0]), "+r"(c[1])
      : "r"(a[0]), "r"(a[1]), "r"(b));
  return c;
}

/// What a pass adds: the values about the nearest row, what a further row changes, or both.
enum class Pass : std::uint8_t { kNearest, kFurther, kBoth };

/// Two columns of neighbouring rows, for one slice.
struct Rows {
  std::array<__half2, 4> pixels;  ///< From the row above the nearest.
  unsigned place;
};

/// A run's products. Only the `values` are still those of columns, and not of pillars.
struct Products {
  Eight distances;
  Eight slopes;
  Eight bends;
  Eight further_bends;
  unsigned values;
};

/// Eight columns of a view, as lane `4 g + t` adds them to its pillars `g` and `g + 8`.
struct Window {
  Eight weights;
  // The voxels' distances are a product too, with the bytes of a slice's row as subnormal halves.
  // Lanes with `t` of 0 add its fraction, and those with 1 how a pillar's rows stray as they rise.
  Eight factors;
  Eight offsets;
  unsigned bytes;
  unsigned first_cell;
  unsigned row;
  Course course;

  template <Pass kPass>
  __device__ __forceinline__ Rows next(int bend) {
    Rows rows{.place = __byte_perm(row, 0, bytes)};
    unsigned const address = __dp4a(row, 4U << 24, first_cell + 4 * (bend - 2));
#pragma unroll
    for (int i = kPass == Pass::kFurther ? 1 : 0; i < (kPass == Pass::kNearest ? 3 : 4); ++i) {
      unsigned word = 0;
      asm volatile("ld.shared.u32 %0, [%1];" : "=r"(word) : "r"(address + 4 * i));
      rows.pixels[i] = halves_of(word);
    }
    row += 8 * course.step;
    return rows;
  }

  template <Pass kPass>
  __device__ __forceinline__ Products products(Rows const& rows) const {
    auto const [above, here, below, beyond] = rows.pixels;
    Products made{.distances = product(factors, rows.place, offsets), .values = bits_of(here)};
    if constexpr (kPass != Pass::kFurther) {
      auto const twice = [](unsigned both) { return bits_of(halves_of(both) + halves_of(both)); };
      made.slopes = product(weights, bits_of(below - above));
      made.bends =
          product({twice(weights[0]), twice(weights[1])}, bits_of(above - here), made.slopes);
    }
    if constexpr (kPass != Pass::kNearest) {
      __half2 const bent = __hfma2(below, __float2half2_rn(-2), here + beyond);
      made.further_bends = product(weights, bits_of(bent));
    }
    return made;
  }
};

/// The further row is `bend` after the nearest, and that is 1 in any pass that adds the values.
/// Multiplied by `adding`, what the voxels gain from both views is added to their sums.
template <Pass kPass>
__device__ __forceinline__ void add(std::array<Window, 2> windows, int bend, int runs,
                                    unsigned adding, Sums& sums) {
  // The compiler would otherwise keep the rows of all runs in registers from pass to pass.
  if constexpr (kPass == Pass::kFurther) {
    for (Window& window : windows) window.row = kept(window.row);
  }
  __half2 const beyond = __float2half2_rn(-2 * kDistanceScale * bend);
  // Each stage works a run ahead of the next, so that none waits for its loads or products.
  std::array<Rows, 2> loaded{};
  std::array<Products, 2> made{};
#pragma unroll
  for (int run = -2; run < kRuns; ++run) {
    if (run > 0 && run % 2 == 0 && run == runs) break;
    auto const ready = made;
#pragma unroll
    for (int view = 0; view < 2; ++view) {
      Window& window = windows[view];
      Rows const rows = loaded[view];
      if (run + 2 < kRuns) loaded[view] = window.next<kPass>(bend);
      if (run >= -1 && run + 1 < kRuns) made[view] = window.products<kPass>(rows);
    }
    if (run < 0) continue;
    auto const gain = [&](int i) {
      __half2 sum{};
#pragma unroll
      for (Products const& view : ready) {
        __half2 const way = halves_of(view.distances[i]);
        if constexpr (kPass != Pass::kFurther) {
          sum = __hfma2(way, halves_of(view.slopes[i]), sum);
          sum = __hfma2(__habs2(way), halves_of(view.bends[i]), sum);
        }
        if constexpr (kPass != Pass::kNearest) {
          sum = __hfma2(__hfma2_sat(way, __float2half2_rn(2), beyond),
                        halves_of(view.further_bends[i]), sum);
        }
      }
      return bits_of(sum);
    };
    if constexpr (kPass != Pass::kFurther) {
      Eight const& first = windows[0].weights;
      Eight const& second = windows[1].weights;
      multiply_add(sums[run], {first[0], first[1], second[0], second[1]}, ready[0].values,
                   ready[1].values);
    }
    multiply_add(sums[run], gain(0), gain(1), adding);
  }
}

/// What lane `4 g + t` needs in every view.
struct Lane {
  __device__ explicit Lane(unsigned thread)
      : thread(kept(thread)),
        g(kept(thread % 32 / 4)),
        t(kept(thread % 4)),
        bytes(kept(t == 0 ? 0x4142U : 0x4243U)),
        adding(kept(bits_of(__floats2half2_rn(adds(2 * t), adds(2 * t + 1))))),
        fraction(kept(
            t == 0 ? bits_of(__floats2half2_rn(kByteFactor / 0x1p8f, kByteFactor / 0x1p16f)) : 0)) {
  }

  __device__ float adds(unsigned row) const { return g == row ? 0.5f / kDistanceScale : 0; }

  __device__ __forceinline__ Window window(Stage const& stage, int patch, int index) const {
    unsigned const place = thread + patch * kSumThreads;
    Course const course = read_anew(stage.courses[place / 32]);
    Pillars const pillars = stage.pillars[place / 4];
    unsigned const column = 8 * index + 2 * t;
    Window made{.offsets = pillars.offsets,
                .bytes = bytes,
                .first_cell = shared_address(&stage.cells[course.first_cell + column / 2 * kPitch]),
                .row = course.first_row + g * course.step,
                .course = course};
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      float const way = pillars.columns[i] - column;
      made.weights[i] =
          bits_of(__floats2half2_rn(pillars.weights[i] * __saturatef(1 - fabsf(way)),
                                    pillars.weights[i] * __saturatef(1 - fabsf(way - 1))));
      made.factors[i] = t == 1 ? pillars.strayings[i] : fraction;
    }
    return made;
  }

  unsigned thread;
  unsigned g;
  unsigned t;
  unsigned bytes;
  unsigned adding;
  unsigned fraction;
};

/// Adds a pair of views to one of the warp's patches.
__device__ __forceinline__ void add_views(Stage const* stages, Lane const& lane, int patch,
                                          Sums& sums) {
#pragma unroll 1
  for (int index = 0;; ++index) {
    std::array const both{lane.window(stages[0], patch, index),
                          lane.window(stages[1], patch, index)};
    // This is how most patches lie, and they need not look for their end.
    if (both[0].course.reach == reinterpret_bits<unsigned>(Reach{1, 1, kRuns})) {
      add<Pass::kNearest>(both, 1, kRuns, lane.adding, sums);
      return;
    }
    auto const reach = reinterpret_bits<Reach>(both[0].course.reach);
    if (reach.windows == 0) return;
    reach.bends == 1 ? add<Pass::kNearest>(both, 1, reach.runs, lane.adding, sums)
                     : add<Pass::kBoth>(both, 1, reach.runs, lane.adding, sums);
#pragma unroll 1
    for (int bend = 2; bend < reach.bends; ++bend) {
      add<Pass::kFurther>(both, bend, reach.runs, lane.adding, sums);
    }
    if (index + 1 == reach.windows) return;
  }
}

/// The sums pass through shared memory, to be stored in rows.
__device__ __forceinline__ void store(Target const& target, WarpSums const& sums, float scale,
                                      bool reversed, int thread, Shared& shared) {
  constexpr int kPixels = kEdge * kEdge;
  constexpr int kPlane = kPixels + 4;
  static_assert(sizeof shared.stages >= sizeof(float) * kPlane * kSlices);
  auto* const staged = reinterpret_cast<float*>(&shared.stages);
  meet<1, kSumThreads>();
#pragma unroll
  for (int patch = 0; patch < kWarpPatches; ++patch) {
    Index3 const from = first_voxel((thread + patch * kSumThreads) / 32);
    float* const mine = staged + thread % 4 * 2 * kPlane +
                        (from.row % kEdge + thread % 32 / 16) * kEdge + from.column % kEdge +
                        thread % 16 / 4;
#pragma unroll
    for (int i = 0; i < 4 * kRuns; ++i) {
      mine[(i / 4 * 8 + i % 2) * kPlane + i / 2 % 2 * 2 * kEdge] = sums[patch][i / 4][i % 4];
    }
  }
  meet<1, kSumThreads>();
  Index3 const corner = first_voxel(0);
  int const row = corner.row + thread % kPixels / kEdge;
  int const column = corner.column + thread % kEdge;
  if (row >= target.shape.rows || column >= target.shape.columns) return;
  bool const inside = target.mask.contains(row, column);
#pragma unroll 4
  for (int s = thread / kPixels; s < min(kSlices, target.shape.slices - corner.slice);
       s += kSumThreads / kPixels) {
    target.store(
        target.shape.offset({corner.slice + s, row, column}),
        inside ? scale * staged[(reversed ? kSlices - 1 - s : s) * kPlane + thread % kPixels] : 0);
  }
}

__global__ void __launch_bounds__(kThreads, 1)
    cone_kernel(__grid_constant__ Target const target, GeneralRay const* rays, int count,
                float largest_weight) {
  extern __shared__ uint4 memory[];  // NOLINT(modernize-avoid-c-arrays)
  auto& shared = *static_cast<Shared*>(__cvta_shared_to_generic(kept(shared_address(memory))));
  int const thread = static_cast<int>(threadIdx.x);
  Index3 const corner = first_voxel(0);
  if (!target.mask.touches(corner.row, corner.column, kEdge, kEdge)) count = 0;
  // A window can reach past the staged columns, with no weight.
  for (unsigned i = thread; count > 0 && i < sizeof shared.stages / sizeof(uint4); i += kThreads) {
    reinterpret_cast<uint4*>(&shared.stages)[i] = {};
  }
  if (thread < kPairs) {
    shared.full[thread].initialise(kCopyThreads / 32);
    shared.empty[thread].initialise(kSumThreads / 32);
    publish_stores();  // Makes this a branch: synccheck misreads these lines as predicated code.
  }
  __syncthreads();

  if (thread >= kSumThreads) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 88;");
    prepare_views(target, rays, count, largest_weight, shared);
    return;
  }
  asm volatile("setmaxnreg.inc.sync.aligned.u32 208;");
  WarpSums sums{};
  Lane const lane(thread);
  for (unsigned view = 0; view < count; view += 2) {
    unsigned const pair = view / 2 % kPairs;
    shared.full[pair].wait(view / kStages % 2);
#pragma unroll
    for (int patch = 0; patch < kWarpPatches; ++patch) {
      add_views(&shared.stages[2 * pair], lane, patch, sums[patch]);
    }
    __syncwarp();
    if (lane.thread % 32 == 0) shared.empty[pair].arrive();
  }
  store(target, sums, largest_weight / kValueScale, is_reversed(target, rays[0]), thread, shared);
}

}  // namespace

bool try_hopper_cone(GeneralLaunch const& launch, std::span<GeneralRay const> rays) {
  Target const& target = launch.target;
  auto const [slices, rows, columns] = target.shape;
  if (!launch.upright || target.footprints || target.layout.precision != DType::kFloat16 ||
      5 * slices < 3 * round_up(slices, kSlices) || std::min(rows, columns) < kEdge ||
      rays.empty()) {
    return false;
  }
  double largest = 0;
  for (GeneralRay const& ray : rays) {
    double const weight = largest_weight_of(target, ray);
    if (weight == 0) return false;
    largest = std::max(largest, weight);
  }
  check(cudaFuncSetAttribute(cone_kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             sizeof(Shared)),
        "reserving shared memory");
  dim3 const blocks(ceil_div(columns, kEdge), ceil_div(rows, kEdge), ceil_div(slices, kSlices));
  cone_kernel<<<blocks, kThreads, sizeof(Shared), launch.stream>>>(
      target, launch.rays, launch.count, static_cast<float>(largest));
  return true;
}

}  // namespace halfturn::gpu
