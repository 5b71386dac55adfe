#include "pipeline/geometry/helix.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>
#include <set>

#include "pipeline/core/error.h"
#include "pipeline/core/median.h"
#include "pipeline/geometry/arc_weights.h"

namespace halfturn {
namespace {

using std::numbers::pi;

constexpr double kStandingRad = 1e-5;
constexpr double kLongestStepRad = to_radians(kWidestBridgedGapDeg);
/// A slice may lie this far beyond the middle of the outermost row, as an encoder jitters.
constexpr double kBeyondRows = 0.05;
/// The share of its directions that a slice may lack where lost frames could be the cause.
constexpr double kMostLacking = 0.05;
constexpr int kMostSlices = 1 << 20;

double turn_to(std::span<HelixView const> views, std::size_t i) {
  return views[i].angle_rad - views[i - 1].angle_rad;
}

/// The step at which the smaller ones make up half of the way, which repeats do not move.
double steady_step(std::span<HelixView const> views) {
  std::vector<double> steps;
  for (std::size_t i = 1; i < views.size(); ++i) {
    double const step = std::abs(turn_to(views, i));
    if (step > kStandingRad && step <= kLongestStepRad) steps.push_back(step);
  }
  if (steps.empty()) return to_radians(1);
  std::ranges::sort(steps);
  double left = std::accumulate(steps.begin(), steps.end(), 0.0) / 2;
  return *std::ranges::find_if(steps, [&](double step) { return (left -= step) <= 0; });
}

/// Angles that leap about leave gaps of up to three times the mean between a slice's views.
double leaping_step(std::span<HelixView const> views, Sampling const& crop, double period) {
  auto const [low, high] = std::ranges::minmax(views, {}, &HelixView::height);
  double const share = crop.rows * crop.factor / (high.height - low.height + 1);
  double const seeing = static_cast<double>(views.size()) * std::min(share, 1.0);
  return std::min(2 * period / seeing, kLongestStepRad);
}

/// With a view that is not used in the place of each that was lost.
std::vector<HelixView> with_lost_views(std::span<HelixView const> views, double step) {
  std::vector<double> turns;
  std::vector<double> slopes;
  for (std::size_t i = 1; i < views.size(); ++i) {
    if (std::abs(turn_to(views, i)) < step / 2) continue;
    turns.push_back(turn_to(views, i));
    slopes.push_back((views[i].height - views[i - 1].height) / turns.back());
  }
  double const forwards = std::copysign(1.0, median(turns));
  double const slope = median(slopes);
  std::vector<HelixView> path(views.begin(), views.end());
  double const most = 16.0 * static_cast<double>(views.size());
  for (std::size_t i = 1; i < views.size(); ++i) {
    double const turn = turn_to(views, i);
    double const rise = views[i].height - views[i - 1].height;
    double const steps = std::round(forwards * turn / step);
    bool const on_course = std::abs(rise - slope * turn) <= 1 + std::abs(slope * turn) / 10;
    if (!on_course || static_cast<double>(path.size()) + steps > most) continue;
    for (int lost = 1; lost < steps; ++lost) {
      double const share = 1 - lost / steps;
      path.push_back({views[i].angle_rad - share * turn, views[i].height - share * rise, false});
    }
  }
  return path;
}

/// Directions that come and go, and the arc that they leave without a view.
class Directions {
 public:
  explicit Directions(Helix const& helix) : period_(helix.period_rad), step_(helix.step_rad) {}

  void add(double angle_rad) { lacking_ -= fills(held_.insert(within_period(angle_rad, period_))); }

  void remove(double angle_rad) {
    auto const place = held_.find(within_period(angle_rad, period_));
    lacking_ += fills(place);
    held_.erase(place);
  }

  /// As a share of the period.
  double lacking() const { return lacking_ / period_; }

 private:
  double lack_in(double gap) const { return gap > 1.5 * step_ ? gap - step_ : 0; }

  double fills(std::multiset<double>::const_iterator place) const {
    if (held_.size() == 1) return period_ - lack_in(period_);
    double const before = place == held_.begin() ? *held_.rbegin() - period_ : *std::prev(place);
    double const after =
        std::next(place) == held_.end() ? *held_.begin() + period_ : *std::next(place);
    return lack_in(after - before) - lack_in(after - *place) - lack_in(*place - before);
  }

  double period_;
  double step_;
  double lacking_ = period_;
  std::multiset<double> held_;
};

struct SliceSight {
  double lacking = 1;  ///< A share of the directions.
  bool level = false;  ///< All its views are at one height.
};

/// For binned slices `[first, end)`, counted like the crop's rows. `views` are in order of height,
/// and see as far as `beyond` rows past their outermost ones.
std::vector<SliceSight> sights(std::span<HelixView const> views, Sampling const& crop,
                               Helix const& helix, RowRange slices, double beyond) {
  std::vector<SliceSight> found;
  Directions directions(helix);
  auto low = views.begin();
  auto high = views.begin();
  for (int slice = slices.first; slice < slices.end; ++slice) {
    for (; high != views.end() && high->height <= (slice + beyond) * crop.factor; ++high) {
      directions.add(high->angle_rad);
    }
    for (; low != high && low->height < (slice - beyond - (crop.rows - 1)) * crop.factor; ++low) {
      directions.remove(low->angle_rad);
    }
    found.push_back(
        {directions.lacking(), low != high && high[-1].height - low->height <= 2 * kSameHeight});
  }
  return found;
}

[[noreturn]] void refuse_gaps(std::string_view what, Sampling const& crop, bool whole_turn) {
  fail(ErrorCode::kFailedPrecondition,
       "{}. With {} rows in use, the largest rise-per-turn that leaves no gaps is {} rows, and the "
       "largest step in height is {}",
       what, crop.rows * crop.factor, largest_rise(crop, whole_turn), crop.rows * crop.factor);
}

}  // namespace

Grid Helix::grid(Grid level) const {
  level.origin.z = first_slice + (level.slice_step.z - 1) / 2;
  level.shape.slices = slices;
  return level;
}

Helix survey_helix(std::span<HelixView const> views, Sampling const& crop, bool whole_turn) {
  std::string_view const span = whole_turn ? "turn" : "half-turn";
  Helix helix{.period_rad = whole_turn ? 2 * pi : pi, .crop = crop};
  bool const steady = turns_steadily(views);
  helix.step_rad = steady ? steady_step(views) : leaping_step(views, crop, helix.period_rad);
  std::vector<HelixView> path =
      steady ? with_lost_views(views, helix.step_rad) : std::vector(views.begin(), views.end());
  std::ranges::sort(path, {}, &HelixView::height);
  double const lowest = path.front().height;
  double const highest = path.back().height;
  if (std::max(-lowest, highest) > kFarthestHeight || highest - lowest > kMostSlices) {
    fail(ErrorCode::kFailedPrecondition,
         "the heights go from {:.6g} to {:.6g} rows, but a volume has at most {} slices", lowest,
         highest, kMostSlices);
  }

  RowRange const all{static_cast<int>(std::floor(lowest / crop.factor)),
                     static_cast<int>(std::ceil(highest / crop.factor)) + crop.rows};
  std::vector<SliceSight> const seen = sights(path, crop, helix, all, kBeyondRows);
  // A step may have lost its first or last frames, which leaves no trace in the path.
  auto const whole = [](SliceSight const& sight) {
    return sight.lacking <= (sight.level ? kMostLacking : 1e-9);
  };
  auto const first = std::ranges::find_if(seen, whole);
  if (first == seen.end()) {
    refuse_gaps(fmt::format("no slice has been seen by a whole {}", span), crop, whole_turn);
  }
  auto const end = std::find_if(seen.rbegin(), seen.rend(), whole).base();
  RowRange const kept{all.first + static_cast<int>(first - seen.begin()),
                      all.first + static_cast<int>(end - seen.begin())};
  helix.first_slice = crop.first_row + kept.first * crop.factor;
  helix.slices = kept.end - kept.first;

  for (int slice = helix.first_slice;
       SliceSight const& sight : sights(path, crop, helix, kept, 0.5)) {
    if (sight.lacking > kMostLacking) {
      refuse_gaps(fmt::format("the heights leave gaps: no whole {} saw slice {}", span, slice),
                  crop, whole_turn);
    }
    slice += crop.factor;
  }
  std::erase_if(path, [](HelixView const& view) { return !view.used; });
  double const lacking =
      std::ranges::max(sights(path, crop, helix, kept, 0.5), {}, &SliceSight::lacking).lacking;
  helix.coverage = lacking < 1e-9 ? 1 : std::max(0.0, 1 - lacking);
  return helix;
}

int largest_rise(Sampling const& crop, bool whole_turn) {
  return (crop.rows - 1) * crop.factor * (whole_turn ? 1 : 2);
}

bool heights_differ(std::span<double const> heights) {
  double low = std::numeric_limits<double>::infinity();
  double high = -low;
  for (double const height : heights) {
    low = std::fmin(low, height);
    high = std::fmax(high, height);
  }
  return high - low > kSameHeight;
}

bool turns_steadily(std::span<HelixView const> views) {
  std::size_t leaps = 0;
  for (std::size_t i = 1; i < views.size(); ++i) {
    leaps += std::abs(turn_to(views, i)) > kLongestStepRad ? 1 : 0;
  }
  return 2 * leaps < views.size();
}

}  // namespace halfturn
