#include "pipeline/preprocess/stripe_remover.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

#include "pipeline/core/error.h"
#include "pipeline/kernels/stripes.h"
#include "pipeline/preprocess/stripe_taps.h"
#include "pipeline/preprocess/view_planes.h"

namespace halfturn {
namespace {

/// A column is dead only if it changes at least this many times more, or less, than its neighbours.
constexpr float kLeastDeadRatio = 2.5f;
/// And a stripe is large only above this attenuation.
constexpr float kLeastLargeStripe = 0.01f;

/// Mode k has k / 2 cycles in the scan.
int modes_of(StripeSpec const& stripes, int views) {
  if (stripes.method != StripeMethod::kWaveletFourier) return 1;
  return std::min(views, 1 + static_cast<int>(std::ceil(7 * stripes.fw_sigma)));
}

/// The scratch memory, in bytes.
struct Sizes {
  Sizes(Backend const& backend, FilterSpec const& spec, int views) {
    std::size_t const row_bytes = sizeof(float) * spec.sampling.columns;
    // Sums along the scan have one thread for each column of each row, so a GPU wants many rows.
    std::size_t const groups = 8 * backend.info().cache_bytes / (row_bytes * kGroupRows * views);
    rows = static_cast<int>(
        std::min<std::size_t>(std::max<std::size_t>(groups, 1) * kGroupRows, spec.sampling.rows));
    sinograms = row_bytes * rows * views;
    if (spec.stripes.method == StripeMethod::kVo) sorted = sinograms;
    profiles = 2 * (row_bytes * modes_of(spec.stripes, views) + sizeof(float)) * rows;
    modes = sizeof(float) * views * modes_of(spec.stripes, views);
    taps = sizeof(float) * (stripe_reach(spec) + 1);
  }

  int rows = 0;
  std::size_t sinograms = 0;
  std::size_t sorted = 0;
  std::size_t profiles = 0;
  std::size_t modes = 0;
  std::size_t taps = 0;
};

}  // namespace

StripeRemover::StripeRemover(Backend& backend, Queue& queue, FilterSpec const& spec, int max_views)
    : queue_(queue), spec_(spec), max_views_(max_views), reach_(stripe_reach(spec)) {
  Sizes const sizes(backend, spec, max_views);
  chunk_rows_ = sizes.rows;
  sinograms_ = backend.allocate(sizes.sinograms, Memory::kDevice);
  sorted_ = backend.allocate(sizes.sorted, Memory::kDevice);
  profiles_ = backend.allocate(sizes.profiles, Memory::kDevice);
  modes_ = backend.allocate(sizes.modes, Memory::kDevice);
  taps_ = backend.allocate(sizes.taps, Memory::kDevice);
  std::vector<float> const taps = stripe_taps(spec);
  DrainOnExit const drain(queue);
  queue.copy(taps_.data(), taps.data(), sizes.taps);
}

std::size_t StripeRemover::device_bytes(Backend const& backend, FilterSpec const& spec,
                                        int max_views) {
  if (!spec.removes_stripes()) return 0;
  Sizes const sizes(backend, spec, max_views);
  return sizes.sinograms + sizes.sorted + sizes.profiles + sizes.modes + sizes.taps;
}

void StripeRemover::apply(std::span<void const* const> input, std::span<void* const> output,
                          StripeSteps steps) {
  if (std::ssize(input) > max_views_ || input.size() != output.size()) {
    fail(ErrorCode::kInvalidArgument, "{} views do not fit stripe removal planned for {}",
         input.size(), max_views_);
  }
  if (input.empty()) return;
  for (int row = 0; row < spec_.sampling.rows; row += chunk_rows_) {
    Sinograms const chunk{
        sinograms_.as<float>(),
        {static_cast<int>(input.size()), std::min(chunk_rows_, spec_.sampling.rows - row),
         spec_.sampling.columns}};
    unpack_views(queue_, chunk.values, chunk.shape, input, spec_.layout(), row / kGroupRows);
    bool const vo = spec_.stripes.method == StripeMethod::kVo && steps == StripeSteps::kAll;
    if (vo) remove_outliers(chunk);
    remove_linearly(chunk);  // A median alone cannot see a stripe on a slope.
    if (vo) equalise_ranks(chunk);
    pack_views(queue_, chunk.values, chunk.shape, output, spec_.layout(), row / kGroupRows);
  }
}

void StripeRemover::remove_linearly(Sinograms const& sinograms) {
  auto const [views, rows, columns] = sinograms.shape;
  Extent3 const shape{modes_of(spec_.stripes, views), rows, columns};
  Sinograms const slow{profiles_.as<float>(), shape};
  Sinograms const stripes{slow.values + shape.count(), shape};
  auto const damping = static_cast<float>(1 / (8 * std::pow(spec_.stripes.fw_sigma, 2)));
  queue_.map({1, shape.slices, views}, CosineModes{modes_.as<float>(), views});
  queue_.map(shape, ProjectModes{sinograms, modes_.as<float>(), damping, slow});
  queue_.map(shape, RowDetail{slow, taps_.as<float>(), reach_, stripes.values});
  queue_.map(sinograms.shape, SubtractModes{sinograms, modes_.as<float>(), stripes});
}

Outliers StripeRemover::find_outliers(Extent3 shape, float least) {
  auto* const profile = profiles_.as<float>();
  float* const excess = profile + shape.count();
  float* const quartiles = excess + shape.count();
  queue_.map(shape, AboveMedian{profile, shape.columns, spec_.stripes.vo_large_size / 2, excess});
  queue_.map(shape, RowQuartiles{excess, shape.columns, quartiles});
  return {excess, quartiles, shape.columns, static_cast<float>(spec_.stripes.vo_snr), least};
}

void StripeRemover::remove_outliers(Sinograms const& sinograms) {
  auto const [views, rows, columns] = sinograms.shape;
  Extent3 const profile{1, rows, columns};
  queue_.map(profile, Restlessness{sinograms, profiles_.as<float>()});
  queue_.map(sinograms.shape,
             BridgeColumns{sinograms, find_outliers(profile, std::log(kLeastDeadRatio))});

  Sinograms const mean{profiles_.as<float>(), profile};
  queue_.map({1, 1, views}, CosineModes{modes_.as<float>(), views});
  queue_.map(profile, ProjectModes{sinograms, modes_.as<float>(), 0, mean});
  queue_.map(profile, LargeStripes{find_outliers(profile, kLeastLargeStripe), mean.values});
  queue_.map(sinograms.shape, SubtractProfile{sinograms, mean.values});
}

void StripeRemover::equalise_ranks(Sinograms const& sinograms) {
  auto const [views, rows, columns] = sinograms.shape;
  Sinograms const sorted{sorted_.as<float>(), sinograms.shape};
  queue_.copy(sorted.values, sinograms.values, sizeof(float) * sinograms.shape.count());
  int const pairs = static_cast<int>(std::bit_ceil<unsigned>(views) / 2);
  for (int block = 1; block <= pairs; block *= 2) {
    for (int half = block; half > 0; half /= 2) {
      int const needed = std::min(pairs, ceil_div(views, 2 * half) * half);
      queue_.map({needed, rows, columns}, SortStep{sorted, half, half == block});
    }
  }
  queue_.map(sinograms.shape, EqualiseRanks{sinograms, sorted, spec_.stripes.vo_small_size / 2});
}

}  // namespace halfturn
