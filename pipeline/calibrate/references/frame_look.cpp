#include "pipeline/calibrate/references/frame_look.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numbers>
#include <span>

#include "pipeline/compute/kernels/normalising.h"
#include "pipeline/core/raw_type.h"
#include "pipeline/core/wide.h"

namespace halfturn {
namespace {

constexpr int kRunLength = 8;

constexpr float kNone = std::numeric_limits<float>::quiet_NaN();

/// A number for each run. Loops over them have no branches, which noise would foil, and vectorise.
using OfRuns = std::array<float, FrameLook::kRuns>;

/// The pixels of all runs. NaN, which equals nothing, is no measurement.
using RunPixels = std::array<OfRuns, kRunLength>;

template <class Work>
void for_each_pixel(RunPixels const& pixels, Work const& work) {
  for (OfRuns const& values : pixels) {
#pragma GCC unroll 1
    for (int run = 0; run < FrameLook::kRuns; ++run) work(run, values[run]);
  }
}

template <class Raw>
void transpose(std::array<std::array<Raw, kRunLength>, FrameLook::kRuns> const& raw,
               RunPixels& pixels, std::span<LookRun> runs) {
  std::array<int, FrameLook::kRuns> saturated{};
  for (int run = 0; run < FrameLook::kRuns; ++run) {
    for (int i = 0; i < kRunLength; ++i) {
      Raw const value = raw[run][i];
      pixels[i][run] = static_cast<float>(value) + (is_measurement(value, true) ? 0 : kNone);
      if constexpr (std::is_same_v<Raw, std::uint16_t>) saturated[run] += value == kSaturated;
    }
  }
  for (int run = 0; run < FrameLook::kRuns; ++run) runs[run].saturated = saturated[run];
}

void sum_up(RunPixels const& pixels, std::span<LookRun> runs) {
  OfRuns brightest;
  brightest.fill(std::numeric_limits<float>::lowest());
  OfRuns counts{};
  OfRuns sizes{};
  for_each_pixel(pixels, [&](int run, float value) {
    brightest[run] = std::max(brightest[run], value);
    counts[run] += std::isnan(value) ? 0.0f : 1.0f;
    sizes[run] = std::max(sizes[run], std::abs(value));
  });
  for (int run = 0; run < FrameLook::kRuns; ++run) {
    brightest[run] += counts[run] > 1 ? 0 : kNone;  // It is left out once, unless it is alone.
    counts[run] = std::max(counts[run] - 1, std::min(counts[run], 1.0f));
  }
  OfRuns sums{};
  OfRuns steps{};
  OfRuns last;
  last.fill(kNone);
  for_each_pixel(pixels, [&](int run, float value) {
    float const left_out = value == brightest[run] ? kNone : 0;
    value += left_out;
    brightest[run] += left_out;
    float const before = last[run];
    sums[run] += std::isnan(value) ? 0 : value;
    steps[run] += std::max(0.0f, (value - before) * (value - before));
    last[run] = std::isnan(value) ? before : value;
  });
  for (int run = 0; run < FrameLook::kRuns; ++run) {
    sums[run] /= counts[run];
    steps[run] /= 2 * std::max((counts[run] - 1) * counts[run], 1.0f);
  }
  for (std::size_t run = 0; run < runs.size(); ++run) {
    runs[run] = {sums[run], steps[run], runs[run].saturated, sizes[run] == 0};
  }
}

/// The one that would be at `rank` if they were sorted, of those that are not NaN. None is
/// negative.
float at_rank(OfRuns const& values, int rank) {
  std::array<int, FrameLook::kRuns> below{};
  for (float const value : values) {
#pragma GCC unroll 1
    for (int i = 0; i < FrameLook::kRuns; ++i) below[i] += value < values[i] ? 1 : 0;
  }
  float found = 0;
  for (int i = 0; i < FrameLook::kRuns; ++i) {
    found = std::max(found, values[i] * static_cast<float>(below[i] <= rank));
  }
  return found;
}

}  // namespace

std::vector<LookRun> runs_in(std::byte const* band, int first_row, int rows,
                             FrameFormat const& whole) {
  int const length = std::min(kRunLength, whole.columns);
  std::vector<LookRun> runs(FrameLook::kRuns);
  std::size_t count = 0;
  RunPixels pixels{};
  with_raw_type(whole.dtype, [&]<class Raw>(Raw) {
    std::array<std::array<Raw, kRunLength>, FrameLook::kRuns> raw{};
    for (int i = 0; i < FrameLook::kRuns; ++i) {
      int const row = static_cast<int>((i + 0.5) / FrameLook::kRuns * whole.rows) - first_row;
      if (row < 0 || row >= rows) continue;
      // The golden ratio spreads the runs over the columns.
      double const turns = i * std::numbers::phi;
      auto const column =
          static_cast<int>((turns - static_cast<int>(turns)) * (whole.columns - length + 1));
      std::byte const* const first = band + row * whole.row_bytes() + column * sizeof(Raw);
      // A constant needs no call.
      length == kRunLength ? std::memcpy(&raw[count], first, sizeof raw[0])
                           : std::memcpy(&raw[count], first, length * sizeof(Raw));
      ++count;
    }
    call_wide([&] { transpose(raw, pixels, runs); });
  });
  for (int i = length; i < kRunLength; ++i) pixels[i].fill(kNone);
  runs.resize(count);
  call_wide([&] { sum_up(pixels, runs); });
  return runs;
}

FrameLook look_of(std::span<LookRun const> runs, FrameFormat const& format) {
  int const length = std::min(kRunLength, format.columns);
  FrameLook look;
  OfRuns variances;
  variances.fill(kNone);
  int valid = 0;
  double sum = 0;
  for (int i = 0; i < FrameLook::kRuns; ++i) {
    LookRun const& run = runs[i];
    look.saturated += run.saturated / (1.0f * length * FrameLook::kRuns);
    look.runs[i] = run.mean;
    look.blank &= run.blank;
    if (std::isnan(run.mean)) continue;
    sum += run.mean;
    variances[valid++] = run.variance;
  }
  if (valid == 0) return look;
  look.level = static_cast<float>(sum / valid);
  // Edges in the picture are no noise, so the roughest runs do not count.
  call_wide([&] { look.run_noise = std::sqrt(at_rank(variances, valid * 2 / 3)); });
  double const apart = std::clamp(1.0 * format.rows * format.columns / length, 1.0, 1.0 * valid);
  look.level_noise = look.run_noise / static_cast<float>(std::sqrt(apart));
  return look;
}

FrameLook look_at(std::byte const* pixels, FrameFormat const& format) {
  return look_of(runs_in(pixels, 0, format.rows, format), format);
}

}  // namespace halfturn
