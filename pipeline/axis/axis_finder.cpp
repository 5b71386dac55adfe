#include "pipeline/axis/axis_finder.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "pipeline/kernels/gap_filling.h"
#include "pipeline/preprocess/raw_type.h"

namespace halfturn {
namespace {

constexpr int kMostBands = 8;
constexpr int kMostBandRows = 8;
constexpr std::size_t kSpreadViews = 48;
constexpr double kStripeSigma = 2;
constexpr float kLargest = 1 / kMinTransmission;

std::vector<RowBand> spread_bands(Sampling const& sampling) {
  int const rows = sampling.rows * sampling.factor;
  int const count = std::min(rows, kMostBands);
  int const height = std::min(rows / count, kMostBandRows);
  std::vector<RowBand> bands;
  bands.reserve(count);
  for (int i = 0; i < count; ++i) {
    bands.push_back({sampling.first_row + i * rows / count + (rows / count - height) / 2, height});
  }
  return bands;
}

}  // namespace

AxisFinder::AxisFinder(std::span<double const> angles_rad, FilterSpec const& spec)
    : spec_(spec),
      opposites_(find_opposite_views(angles_rad)),
      bands_(spread_bands(spec.sampling)) {
  if (opposites_.pairs.empty()) return;
  std::size_t const spread = std::min(angles_rad.size(), kSpreadViews);
  for (std::size_t i = 0; i < spread; ++i) spread_views_.push_back(i * angles_rad.size() / spread);
  views_ = spread_views_;
  for (OppositePair const& pair : opposites_.pairs) {
    for (BlendTerm const& term : pair.front) views_.push_back(term.view);
    for (BlendTerm const& term : pair.back) views_.push_back(term.view);
  }
  std::ranges::sort(views_);
  views_.erase(std::unique(views_.begin(), views_.end()), views_.end());
  profiles_.resize(views_.size() * bands_.size());
}

std::size_t AxisFinder::place_of(std::size_t view, std::size_t band) const {
  return (std::ranges::lower_bound(views_, view) - views_.begin()) * bands_.size() + band;
}

void AxisFinder::add(std::size_t view, std::size_t band, void const* raw,
                     PixelCalibration const* calibration) {
  int const columns = spec_.sampling.columns * spec_.sampling.factor;
  bool const corrected = calibration != nullptr && spec_.corrections.flat_correction;
  Profile sums(columns);
  Profile counts(columns);
  with_raw_type(spec_.raw.dtype, [&]<class Raw>(Raw) {
    for (int row = 0; row < bands_.at(band).count; ++row) {
      std::int64_t const first =
          std::int64_t{row} * spec_.raw.columns + spec_.sampling.first_column;
      for (int u = 0; u < columns; ++u) {
        Raw const value = static_cast<Raw const*>(raw)[first + u];
        PixelCalibration const pixel = corrected ? calibration[first + u] : PixelCalibration{0, 1};
        bool const valid = pixel.gain > 0 && is_measurement(value, spec_.marker_pixels);
        sums[u] += valid ? (static_cast<float>(value) - pixel.dark) * pixel.gain : 0;
        counts[u] += valid ? 1 : 0;
      }
    }
  });
  for (int u = 0; u < columns; ++u) {
    float const mean = std::clamp(sums[u] / std::max(counts[u], 1.0f), -kLargest, kLargest);
    float const value =
        spec_.corrections.minus_log ? -log_of_positive(std::max(mean, kMinTransmission)) : mean;
    sums[u] = counts[u] > 0 ? value : kNoMeasurement;
  }
  Profile& profile = profiles_.at(place_of(view, band)) = sums;
  for (int u = 0; u < columns; ++u) {
    if (sums[u] == kNoMeasurement) profile[u] = between_neighbours(sums.data(), columns, u);
  }
}

/// What stays at one column while the sample turns would match itself, and so draw the axis to it.
Profile AxisFinder::stripes_of(std::size_t band) const {
  Profile mean(profiles_.front().size());
  for (std::size_t const view : spread_views_) {
    Profile const& profile = profiles_[place_of(view, band)];
    for (std::size_t u = 0; u < mean.size(); ++u) mean[u] += profile[u] / spread_views_.size();
  }
  Profile const smooth = gaussian_smoothed(median_of_five(mean), kStripeSigma);
  for (std::size_t u = 0; u < mean.size(); ++u) mean[u] -= smooth[u];
  return mean;
}

AxisEstimate AxisFinder::estimate() const {
  if (opposites_.pairs.empty()) return {.doubt = opposites_.lack};
  std::size_t const columns = profiles_.front().size();
  std::vector<ProfilePair> pairs;
  for (std::size_t band = 0; band < bands_.size(); ++band) {
    Profile const stripes = stripes_of(band);
    auto const blend = [&](std::vector<BlendTerm> const& terms) {
      Profile sum(columns);
      for (auto const [view, weight] : terms) {
        Profile profile = profiles_[place_of(view, band)];
        for (std::size_t u = 0; u < columns; ++u) profile[u] -= stripes[u];
        profile = median_of_five(profile);  // Takes out zingers.
        for (std::size_t u = 0; u < columns; ++u) sum[u] += static_cast<float>(weight) * profile[u];
      }
      return sum;
    };
    for (OppositePair const& pair : opposites_.pairs) {
      pairs.push_back({blend(pair.front), blend(pair.back)});
    }
  }
  // Extrapolation holds only for detail that is wider than the distance that it moves meanwhile.
  auto const width = static_cast<double>(columns);
  MirrorMatch const match =
      match_mirrored(pairs, std::max({1.5, width / 400, opposites_.extrapolated_rad * width / 4}));
  double const axis = std::round((spec_.sampling.first_column + match.column) * 100) / 100;
  if (match.confidence >= kLeastAxisConfidence) return {axis, match.confidence};
  return {.confidence = match.confidence,
          .doubt = fmt::format("opposite views mirror each other about no one column (confidence "
                               "{:.2f}, and it takes {}): the sample may be out of view, faint or "
                               "moving, or the angles wrong",
                               match.confidence, kLeastAxisConfidence)};
}

}  // namespace halfturn
