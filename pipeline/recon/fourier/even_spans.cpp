#include "pipeline/recon/fourier/even_spans.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "pipeline/core/error.h"
#include "pipeline/geometry/grid.h"

namespace halfturn {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;
constexpr double kSameAngle = 1e-5;

struct Place {
  double angle_rad;
  std::size_t view;
};

/// By rising angle, from the far side of the widest gap on.
std::vector<Place> unrolled(std::span<double const> angles_rad) {
  std::vector<Place> places;
  for (double const angle : angles_rad) places.push_back({within_turn(angle), places.size()});
  if (places.empty()) return places;
  std::ranges::sort(places, {}, &Place::angle_rad);
  std::size_t first = 0;
  double widest = places.front().angle_rad + kTurn - places.back().angle_rad + kSameAngle;
  for (std::size_t i = 1; i < places.size(); ++i) {
    if (double const gap = places[i].angle_rad - places[i - 1].angle_rad; gap > widest) {
      widest = gap;
      first = i;
    }
  }
  for (std::size_t i = 0; i < first; ++i) places[i].angle_rad += kTurn;
  std::rotate(places.begin(), places.begin() + static_cast<std::ptrdiff_t>(first), places.end());
  return places;
}

/// The mean of the gaps that are near the usual one, in which their rounding errors cancel.
double usual_gap(std::vector<Place> const& places, double fallback) {
  std::vector<double> gaps;
  for (std::size_t i = 1; i < places.size(); ++i) {
    double const gap = places[i].angle_rad - places[i - 1].angle_rad;
    if (gap > kSameAngle) gaps.push_back(gap);
  }
  if (gaps.empty()) return fallback;
  std::ranges::sort(gaps);
  double const usual = gaps[gaps.size() / 4];  // Most may be longer, where frames were lost.
  double sum = 0;
  int count = 0;
  for (double const gap : gaps) {
    if (std::abs(gap - usual) > 0.3 * usual) continue;
    sum += gap;
    ++count;
  }
  return sum / count;
}

}  // namespace

EvenSpans::EvenSpans(std::span<double const> angles_rad, double widest_rad, double tolerance_rad) {
  std::vector<Place> const places = unrolled(angles_rad);
  step_rad = usual_gap(places, widest_rad);
  double const tolerance = std::min(tolerance_rad, step_rad / 10);
  // A turn need not be a whole number of steps, so there may be a seam, or two in a rolling window.
  int seams = 0;
  for (auto const& [angle, view] : places) {
    double const offset = spans.empty() ? kTurn : angle - spans.back().first_rad;
    double const steps = std::round(offset / step_rad);
    bool const astray = !spans.empty() && std::abs(offset - steps * step_rad) > tolerance;
    if (astray && ++seams > 2) {
      fail(ErrorCode::kFailedPrecondition,
           "lprec needs evenly spaced angles, but {:.4f} degrees is out of step with a spacing of "
           "{:.4f}: use fourierrec or linerec",
           std::fmod(angle, kTurn) * 360 / kTurn, step_rad * 360 / kTurn);
    }
    if (astray || steps * step_rad > widest_rad || spans.empty()) {
      spans.push_back({angle, {{view, 0}}});
    } else {
      spans.back().members.push_back({view, static_cast<int>(steps)});
    }
  }
}

}  // namespace halfturn
