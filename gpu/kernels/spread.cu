// Spreading by gathering. A warp owns a tile of 4 by 4 cells in 32 grids. It finds the samples that
// reach the tile, 32 at a time, and adds them as a product: (cells x samples) by (samples x grids).

#include "gpu/kernels/launch.h"
#include "gpu/kernels/matrix.cuh"
#include "pipeline/compute/kernels/filtering.h"
#include "pipeline/compute/kernels/fourier/stored_complex.h"

namespace halfturn::gpu {
namespace {

constexpr int kWarps = 4;
constexpr int kCrowded = 2 * kWarps;  // Tiles across the square round the origin.
constexpr unsigned kAllLanes = ~0U;

struct Arrays {
  void const* samples;
  LineGrids grids;
  int groups;
  int length;
};

/// Up to 32 samples. One that is not there has no weight, and the place of one that is.
struct alignas(16) Batch {
  /// For the tile's four columns, then its four rows. Padded against bank conflicts.
  std::array<std::array<float, 48>, 2 * kTileCells> weights;
  std::array<unsigned, 32> places;  ///< In the first row group.

  /// Lane `t` of each four reads 4 slots at once. These hold samples `t`, `t + 4`, ... of each 16,
  /// so that neighbouring lanes then load neighbouring samples.
  __device__ static int slot(int sample) {
    return sample / 16 * 16 + sample % 4 * 4 + sample / 4 % 4;
  }
};

/// Each lane sums all 16 cells of one grid.
template <class T>
struct PlainSums {
  __device__ void add(Arrays const& arrays, Batch const& batch, int count, int lane) {
    if (lane >= arrays.groups * kGroupLines) return;
    auto const* samples = static_cast<StoredComplex<T> const*>(arrays.samples) +
                          lane / kGroupLines * arrays.length * kGroupLines + lane % kGroupLines;
#pragma unroll 4
    for (int i = 0; i < round_up(count, 4); ++i) {
      int const slot = Batch::slot(i);
      Complex const sample = samples[std::size_t{batch.places[slot]} * kGroupLines].value();
      for (int y = 0; y < kTileCells; ++y) {
        Complex const value = sample * batch.weights[kTileCells + y][slot];
        for (int x = 0; x < kTileCells; ++x) {
          cells[y][x].re += value.re * batch.weights[x][slot];
          cells[y][x].im += value.im * batch.weights[x][slot];
        }
      }
    }
  }

  __device__ void store(Arrays const& arrays, int row, int column, int lane) const {
    if (lane >= arrays.groups * kGroupLines) return;
    for (int y = 0; y < kTileCells; ++y) {
      for (int x = 0; x < kTileCells; ++x) {
        arrays.grids.cell({lane / kGroupLines, row + y, column + x})[lane % kGroupLines] =
            cells[y][x];
      }
    }
  }

  std::array<std::array<Complex, kTileCells>, kTileCells> cells{};
};

/// For float16 samples. Dividing out the kernel's blur would magnify the rounding of float16
/// weights, so each is the sum of two.
struct TensorSums {
  static constexpr float kWeightScale = 1024;  // Keeps the second part clear of the subnormals.

  __device__ void add(Arrays const& arrays, Batch const& batch, int count, int lane) {
    int const g = lane / 4;
    auto const* samples =
        static_cast<uint4 const*>(arrays.samples) + min(g, arrays.groups - 1) * arrays.length;
    // Row group g of four samples for each half of the batch. All are asked for before any is used.
    std::array<std::array<uint4, 4>, 2> values;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      if (16 * half >= count) break;
      uint4 const at = reinterpret_cast<uint4 const*>(&batch.places)[4 * half + lane % 4];
      values[half] = {__ldg(samples + at.x), __ldg(samples + at.y), __ldg(samples + at.z),
                      __ldg(samples + at.w)};
    }
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      if (16 * half >= count) break;
      auto const weights_of = [&](int cell) {
        return reinterpret_cast<float4 const*>(&batch.weights[cell])[4 * half + lane % 4];
      };
      float4 const down = weights_of(kTileCells + g % 4);
      FragmentA high;
      FragmentA low;
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        float4 const across = weights_of(g / 4 + 2 * (i % 2));
        float const first =
            kWeightScale * (i < 2 ? down.x : down.z) * (i < 2 ? across.x : across.z);
        float const second =
            kWeightScale * (i < 2 ? down.y : down.w) * (i < 2 ? across.y : across.w);
        __half2 const rounded = __floats2half2_rn(first, second);
        high[i] = bits_of(rounded);
        low[i] = bits_of(
            __floats2half2_rn(first - __low2float(rounded), second - __high2float(rounded)));
      }
      auto const words = reinterpret_bits<std::array<std::array<unsigned, 4>, 4>>(values[half]);
#pragma unroll
      for (int r = 0; r < kGroupRows; ++r) {
        unsigned const pick = r % 2 == 0 ? 0x5410 : 0x7632;
        unsigned const b0 = __byte_perm(words[0][r / 2], words[1][r / 2], pick);
        unsigned const b1 = __byte_perm(words[2][r / 2], words[3][r / 2], pick);
        multiply_add(sums[r], high, b0, b1);
        multiply_add(sums[r], low, b0, b1);
      }
    }
  }

  __device__ void store(Arrays const& arrays, int row, int column, int lane) const {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      int const group = 2 * (lane % 4) + i % 2;
      if (group >= arrays.groups) continue;
      auto* const to = reinterpret_cast<LinePair*>(
          arrays.grids.cell({group, row + lane / 4 % 4, column + lane / 16 + i / 2 * 2}));
      auto const line = [&](int index) {
        return Complex{sums[2 * index][i], sums[2 * index + 1][i]} * (1 / kWeightScale);
      };
      to[0] = {line(0), line(1)};
      to[1] = {line(2), line(3)};
    }
  }

  /// By row of a group; then as `multiply_add` has them, with cells for rows and groups for
  /// columns.
  std::array<std::array<float, 4>, kGroupRows> sums{};
};

/// Adds the samples of up to 32 lines, one a lane, to the tile at (x, y).
template <class Sums>
__device__ __forceinline__ void add_lines(Arrays const& arrays, PolarLines const& polar,
                                          IndexRange lines, float x, float y, Batch& batch,
                                          Sums& sums) {
  int const lane = static_cast<int>(threadIdx.x % 32);
  int const index = polar.wrap(lines.first + min(lane, lines.count - 1));
  PolarLine const line = polar.lines[index];
  IndexRange const samples = lane < lines.count ? polar.samples_near(line, x, y) : IndexRange{0, 0};
  int end = samples.count;  // Of this line's samples, with those of all lines in a row.
  for (int step = 1; step < 32; step *= 2) {
    int const before = __shfl_up_sync(kAllLanes, end, step);
    end += lane >= step ? before : 0;
  }
  int const total = __shfl_sync(kAllLanes, end, 31);
  int const k_offset = samples.first - (end - samples.count);
  unsigned const middle =
      static_cast<unsigned>(index) * arrays.groups * arrays.length + arrays.length / 2;

  for (int first = 0; first < total; first += 32) {
    int const sample = min(first + lane, total - 1);
    int owner = 0;
    for (int step = 16; step > 0; step /= 2) {
      owner += __shfl_sync(kAllLanes, end, owner + step - 1) <= sample ? step : 0;
    }
    int const k = sample + __shfl_sync(kAllLanes, k_offset, owner);
    float const dx = fmaf(k, __shfl_sync(kAllLanes, line.x, owner), -x);
    float const dy = fmaf(k, __shfl_sync(kAllLanes, line.y, owner), -y);
    int const slot = Batch::slot(lane);
    __syncwarp();
    batch.places[slot] = __shfl_sync(kAllLanes, middle, owner) + k;
#pragma unroll
    for (int cell = 0; cell < kTileCells; ++cell) {
      float const from_middle = cell - (kTileCells - 1) / 2.0f;
      batch.weights[cell][slot] = first + lane < total ? spread_weight(dx - from_middle) : 0;
      batch.weights[kTileCells + cell][slot] = spread_weight(dy - from_middle);
    }
    __syncwarp();
    sums.add(arrays, batch, min(32, total - first), lane);
  }
}

/// Adds the block's other warps' sums to its first one's.
template <class Sums>
__device__ void add_up(Sums& sums, int warp, int lane) {
  using Values = std::array<float, sizeof(Sums) / sizeof(float)>;
  __shared__ std::array<std::array<float, 32>, sizeof(Sums) / sizeof(float)> passed;
  auto values = reinterpret_bits<Values>(sums);
  for (int turn = kWarps - 1; turn >= 0; --turn) {
#pragma unroll
    for (unsigned i = 0; i < values.size(); ++i) {
      if (warp == turn) passed[i][lane] = values[i] += turn < kWarps - 1 ? passed[i][lane] : 0;
    }
    __syncthreads();
  }
  sums = reinterpret_bits<Sums>(values);
}

/// A block has a run of tiles, one for each warp. But every line crosses the tiles round the
/// origin, and one warp would outlast all others there. So those have a block each, and come first.
template <class Sums>
__global__ void __launch_bounds__(32 * kWarps, 4) spread_kernel(Arrays arrays, PolarLines polar) {
  __shared__ std::array<Batch, kWarps> batches;
  int const warp = static_cast<int>(threadIdx.x / 32);
  int const lane = static_cast<int>(threadIdx.x % 32);
  auto const outwards = [&](unsigned tile) {
    int const distance = static_cast<int>(tile / 2) * kTileCells;
    return tile % 2 == 0 ? distance : polar.size - kTileCells - distance;
  };
  unsigned const runs = polar.size / (kWarps * kTileCells);
  bool const crowded = blockIdx.x < kCrowded * kCrowded;
  unsigned const run = blockIdx.x - kCrowded * kCrowded;
  int const row = outwards(crowded ? blockIdx.x / kCrowded : run / runs);
  int const column =
      crowded ? outwards(blockIdx.x % kCrowded) : (run % runs * kWarps + warp) * kTileCells;
  if (!crowded && run / runs < kCrowded && (run % runs == 0 || run % runs == runs - 1)) return;
  if (!is_spread_to(row, column, polar.size)) return;

  Sums sums;
  int const stride = crowded ? 32 * kWarps : 32;
  for (int down = 0; down < polar.images(row); ++down) {
    for (int across = 0; across < polar.images(column); ++across) {
      float const x = polar.centre(column, across);
      float const y = polar.centre(row, down);
      IndexRange const lines = polar.lines_near(x, y);
      for (int done = crowded ? 32 * warp : 0; done < lines.count; done += stride) {
        add_lines(arrays, polar, {lines.first + done, lines.count - done}, x, y, batches[warp],
                  sums);
      }
    }
  }
  if (crowded) add_up(sums, warp, lane);
  if (!crowded || warp == 0) sums.store(arrays, row, column, lane);
}

}  // namespace

void launch_spread(cudaStream_t stream, Spreading const& work, PolarLines const& polar,
                   bool tensor_cores) {
  auto* kernel = spread_kernel<PlainSums<float>>;
  if (work.precision == DType::kFloat16) {
    kernel = tensor_cores ? spread_kernel<TensorSums> : spread_kernel<PlainSums<Half>>;
  }
  int const tiles = polar.size / kTileCells;
  int const blocks = kCrowded * kCrowded + tiles / kWarps * tiles;
  kernel<<<blocks, 32 * kWarps, 0, stream>>>({work.samples, work.grids, work.groups, work.length},
                                             polar);
}

}  // namespace halfturn::gpu
