#include "pipeline/io/scans/counts.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "pipeline/core/error.h"
#include "pipeline/io/scans/stack_views.h"

namespace halfturn {
namespace {

/// Doses that differ by less are taken as equal, and such frames keep their stored type.
constexpr double kLeastChange = 0.005;
/// A monitor below this share of its usual count saw no beam, and such a frame is left as it is.
constexpr double kLeastBeam = 0.2;
constexpr std::size_t kMostDarks = 32;
constexpr std::size_t kViewsCompared = 24;
constexpr int kRowsCompared = 8;

using Frames = std::vector<int>;
using Image = std::vector<float>;

Image read_rows(ScanContents const& scan, int frame, int first_row, int rows) {
  ScanContents::Place const& place = scan.places[frame];
  Image pixels(std::size_t{1} * rows * scan.info.format.columns);
  place.stack->read({place.index, 1, first_row, rows}, DType::kFloat32,
                    reinterpret_cast<std::byte*>(pixels.data()));
  return pixels;
}

double quantile(std::vector<double> values, double share) {
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  if (values.empty()) return 0;
  auto const at = values.begin() + std::lround(share * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, at);
  return *at;
}

double variance(std::vector<double> const& values) {
  auto const count = static_cast<double>(values.size());
  double const mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  return std::inner_product(values.begin(), values.end(), values.begin(), 0.0) / count -
         mean * mean;
}

/// At most `count` of `frames`, evenly from the first to the last.
Frames some_of(Frames const& frames, std::size_t count) {
  if (frames.size() <= count) return frames;
  Frames some;
  for (std::size_t i = 0; i < count; ++i)
    some.push_back(frames[i * (frames.size() - 1) / (count - 1)]);
  return some;
}

class Doses {
 public:
  explicit Doses(ScanContents& scan)
      : scan_(scan),
        views_(scan.info.frames_of(FrameType::kProjection)),
        flats_(scan.info.frames_of(FrameType::kFlat)),
        rows_(std::min(kRowsCompared, scan.info.format.rows)),
        first_row_((scan.info.format.rows - rows_) / 2) {}

  void equalise(std::optional<double> bright_ratio) {
    std::vector<double> const exposures = relative(&ScanContents::Place::exposure_s);
    std::vector<double> const monitored = with_monitor(exposures);
    std::vector<double> doses(exposures.size(), 1);
    if (differ(views_, exposures) && believed(exposures, "exposure times")) doses = exposures;
    bool const monitor_holds = !differ(views_, monitored) ||
                               (monitored != exposures && believed(monitored, "monitor counts"));
    if (monitor_holds) doses = monitored;
    for (int const flat : flats_) {
      doses[flat] = bright_ratio.value_or(monitor_holds ? monitored[flat] : exposures[flat]);
    }
    if (differ(views_, doses)) scale(views_, doses);
    if (bright_ratio) {
      if (*bright_ratio != 1) scale(flats_, doses);
    } else if (differ(flats_, doses) && flats_are_believed(doses)) {
      scale(flats_, doses);
    }
  }

 private:
  /// For each frame, over the projections' median. 1 where it is not stated.
  std::vector<double> relative(double ScanContents::Place::* stated) const {
    std::vector<double> of_views;
    for (int const view : views_) of_views.push_back(scan_.places[view].*stated);
    double const usual = quantile(of_views, 0.5);
    std::vector<double> values;
    for (ScanContents::Place const& place : scan_.places) {
      double const value = place.*stated / usual;
      values.push_back(usual > 0 && value > 1e-6 && value < 1e6 ? value : 1);
    }
    return values;
  }

  /// A ring's current is a rate, while a counter adds up over the exposure.
  std::vector<double> with_monitor(std::vector<double> doses) const {
    std::vector<double> const monitor = relative(&ScanContents::Place::monitor);
    double as_rate = 0;
    double as_sum = 0;
    for (Frames const& frames : {views_, flats_}) {
      for (int const i : frames) {
        if (!(scan_.places[i].monitor > 0)) continue;
        as_rate += std::abs(std::log(monitor[i]));
        as_sum += std::abs(std::log(monitor[i] / doses[i]));
      }
    }
    for (std::size_t i = 0; i < doses.size(); ++i) {
      double const rate = as_sum < as_rate ? monitor[i] / doses[i] : monitor[i];
      if (scan_.places[i].monitor > 0 && rate > kLeastBeam) doses[i] *= rate;
    }
    return doses;
  }

  static bool differ(Frames const& frames, std::vector<double> const& doses) {
    return std::ranges::any_of(frames,
                               [&](int i) { return std::abs(doses[i] - 1) > kLeastChange; });
  }

  /// The mean of the darks, without any that are much brighter than the rest.
  std::shared_ptr<Image const> const& dark() {
    if (dark_) return dark_;
    FrameFormat const& format = scan_.info.format;
    Frames const darks = some_of(scan_.info.frames_of(FrameType::kDark), kMostDarks);
    std::vector<double> levels;
    for (int const frame : darks) {
      Image const band = read_rows(scan_, frame, first_row_, rows_);
      levels.push_back(quantile({band.begin(), band.end()}, 0.75));
    }
    double const usual = quantile(levels, 0.25);
    Image mean(std::size_t{1} * format.rows * format.columns);
    float count = 0;
    for (std::size_t i = 0; i < darks.size(); ++i) {
      if (levels[i] > usual + 0.2 * std::abs(usual) + 2) continue;
      ++count;
      std::ranges::transform(
          mean, read_rows(scan_, darks[i], 0, format.rows), mean.begin(),
          [&](float so_far, float next) { return so_far + (next - so_far) / count; });
    }
    return dark_ = std::make_shared<Image const>(std::move(mean));
  }

  /// The middle rows of a frame, less the dark level.
  std::vector<double> beam_in(int frame) {
    Image const band = read_rows(scan_, frame, first_row_, rows_);
    std::vector<double> beam(band.size());
    std::transform(band.begin(), band.end(),
                   dark()->begin() + std::ptrdiff_t{first_row_} * scan_.info.format.columns,
                   beam.begin(), std::minus());
    return beam;
  }

  /// A sample absorbs as much in one view as in another, so true doses make the views more alike.
  bool believed(std::vector<double> const& doses, std::string_view source) {
    Frames by_dose = views_;
    std::ranges::stable_sort(by_dose, {}, [&](int view) { return doses[view]; });
    std::vector<double> before;
    std::vector<double> after;
    for (int const view : some_of(by_dose, kViewsCompared)) {
      std::vector<double> beam = beam_in(view);
      std::erase_if(beam, [](double value) { return !std::isfinite(value) || value <= 0; });
      double sum = 0;
      for (double const value : beam) sum += std::log(value);
      before.push_back(sum / std::max(static_cast<double>(beam.size()), 1.0));
      after.push_back(before.back() - std::log(doses[view]));
    }
    // Views without beam are far from both, and would drown the difference.
    double const least = quantile(after, 0.5) + std::log(kLeastBeam);
    for (std::size_t i = after.size(); i-- > 0;) {
      if (after[i] >= least) continue;
      before.erase(before.begin() + static_cast<std::ptrdiff_t>(i));
      after.erase(after.begin() + static_cast<std::ptrdiff_t>(i));
    }
    bool const holds = variance(after) < variance(before);
    scan_.info.notes.push_back(
        fmt::format("the projections' {} range from {:.3g} to {:.3g} of their median: {}", source,
                    doses[by_dose.front()], doses[by_dose.back()],
                    holds ? "each is scaled by its own"
                          : "they are not used, as the frames do not follow them"));
    return holds;
  }

  /// No sample adds to the beam, so a dose that would make it do so is not the flats'.
  bool flats_are_believed(std::vector<double> const& doses) {
    int const flat = *std::ranges::max_element(
        flats_, {}, [&](int frame) { return std::abs(std::log(doses[frame])); });
    std::vector<double> passed = beam_in(views_[views_.size() / 2]);  // It is scaled already.
    std::ranges::transform(passed, beam_in(flat), passed.begin(), std::divides());
    double const as_stored = quantile(passed, 0.8);
    bool const holds = as_stored > 1.1 || as_stored * doses[flat] < 1.1;
    scan_.info.notes.push_back(fmt::format(
        "the file says that flats had {:.4g} times the dose of projections: {}", doses[flat],
        holds ? "they are scaled to match, unless --bright-ratio gives another ratio"
              : "that is not used, as the sample would be brighter than the open beam"));
    return holds;
  }

  void scale(Frames const& frames, std::vector<double> const& doses) {
    std::map<Stack, std::vector<float>> gains;
    for (int const frame : frames) {
      ScanContents::Place const& place = scan_.places[frame];
      gains[place.stack].resize(place.stack->info.frames, 1);
      gains[place.stack][place.index] = static_cast<float>(1 / doses[frame]);
    }
    std::map<Stack, Stack> scaled;
    for (auto const& [stack, own] : gains) scaled[stack] = make_scaled_stack(stack, own, dark());
    for (int const frame : frames) scan_.places[frame].stack = scaled[scan_.places[frame].stack];
  }

  ScanContents& scan_;
  Frames views_;
  Frames flats_;
  int rows_;
  int first_row_;
  std::shared_ptr<Image const> dark_;
};

}  // namespace

void unwrap_signed_counts(ScanContents& scan) {
  std::ptrdiff_t wrapped = 0;
  std::ptrdiff_t below_zero = 0;
  for (FrameType const type : {FrameType::kFlat, FrameType::kProjection}) {
    for (int const frame : some_of(scan.info.frames_of(type), 3)) {
      if (!scan.places[frame].stack->info.is_int16) continue;
      // The two ends of the range below zero are used as marks.
      for (float const value : read_rows(scan, frame, 0, scan.info.format.rows)) {
        if (value > INT16_MIN && value < -1) ++(value < kLeastSignedCount ? wrapped : below_zero);
      }
    }
  }
  if (wrapped <= below_zero) return;
  scan.info.notes.emplace_back(
      "the counts are stored as int16, and the largest have turned negative: reading them as "
      "uint16");
  std::map<Stack, Stack> views;
  for (ScanContents::Place& place : scan.places) {
    if (!place.stack->info.is_int16) continue;
    if (!views[place.stack]) views[place.stack] = make_unsigned_stack(place.stack);
    place.stack = views[place.stack];
  }
}

void equalise_doses(ScanContents& scan, std::optional<double> bright_ratio) {
  if (bright_ratio.value_or(1) != 1 && scan.info.frames_of(FrameType::kFlat).empty()) {
    fail(ErrorCode::kInvalidArgument, "--bright-ratio needs a scan with flats");
  }
  Doses(scan).equalise(bright_ratio);
}

}  // namespace halfturn
