#include "pipeline/geometry/arc_weights.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "pipeline/geometry/grid.h"

namespace halfturn {
namespace {

using std::numbers::pi;

/// Views closer than this share one arc. It is far below any real step (a million a half-turn), and
/// above the rounding of angles that were stored as float32.
constexpr double kSameDirectionRad = 1e-6;

double median(std::vector<double> values) {
  auto const middle = values.begin() + static_cast<std::ptrdiff_t>((values.size() - 1) / 2);
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

/// The steps between neighbouring angles, and the gap beyond which views count as lacking.
struct Spacing {
  double step = 0;
  double widest_covered = 0;
};

/// On a grid, most steps are the median one, whatever has been lost. Angles that jitter, or that
/// come in clusters, have many small steps that cover little. Their step is the one at which the
/// smaller ones make up half of the arc.
Spacing spacing_of(std::span<double const> angles_rad) {
  constexpr std::size_t kMostHoles = 8;
  std::vector<double> sorted(angles_rad.begin(), angles_rad.end());
  std::ranges::sort(sorted);
  std::vector<double> steps;
  for (std::size_t i = 1; i < sorted.size(); ++i) {
    double const step = sorted[i] - sorted[i - 1];
    if (step > kSameDirectionRad) steps.push_back(step);
  }
  double const middle = steps.empty() ? to_radians(1) : median(steps);
  auto const is_middling = [&](double step) { return std::abs(step - middle) <= middle / 4; };
  auto const middling = static_cast<std::size_t>(std::ranges::count_if(steps, is_middling));
  if (middling + kMostHoles >= steps.size()) return {middle, 1.5 * middle};

  std::ranges::sort(steps);
  steps.resize(steps.size() - kMostHoles);
  double const arc = std::accumulate(steps.begin(), steps.end(), 0.0);
  if (3 * middling > steps.size() && static_cast<double>(middling) * middle > arc / 8) {
    return {middle, 1.5 * middle};
  }
  auto step = steps.begin();
  double covered = *step;
  while (covered < arc / 2) covered += *++step;
  return {*step, 3 * *step};
}

}  // namespace

double usual_step(std::span<double const> angles_rad) { return spacing_of(angles_rad).step; }

ArcWeights arc_weights(std::span<double const> angles_rad) {
  std::size_t const count = angles_rad.size();
  ArcWeights result{std::vector<double>(count), 0};
  if (count == 0) return result;

  std::vector<double> folded(count);
  for (std::size_t i = 0; i < count; ++i) {
    folded[i] = angles_rad[i] - pi * std::floor((angles_rad[i] + kSameDirectionRad) / pi);
  }
  std::vector<std::size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](auto a, auto b) { return folded[a] < folded[b]; });

  std::vector<std::size_t> starts{0};  // Of each run of views from one direction, within `order`.
  for (std::size_t i = 1; i < count; ++i) {
    if (folded[order[i]] - folded[order[starts.back()]] > kSameDirectionRad) starts.push_back(i);
  }
  std::size_t const directions = starts.size();
  starts.push_back(count);

  auto const [step, widest_covered] = spacing_of(angles_rad);
  double const widest = std::max(to_radians(kWidestBridgedGapDeg), 3 * step);
  std::vector<double> arcs(directions);  // From each direction to the next.
  for (std::size_t d = 0; d < directions; ++d) {
    double const next = d + 1 < directions ? folded[order[starts[d + 1]]] : folded[order[0]] + pi;
    double const gap = next - folded[order[starts[d]]];
    arcs[d] = gap > widest + kSameDirectionRad ? step : gap;
    result.coverage += (gap > widest_covered ? step : gap) / pi;
  }
  for (std::size_t d = 0; d < directions; ++d) {
    double const arc = (arcs[d] + arcs[(d + directions - 1) % directions]) / 2;
    for (std::size_t i = starts[d]; i < starts[d + 1]; ++i) {
      result.weights_rad[order[i]] = arc / static_cast<double>(starts[d + 1] - starts[d]);
    }
  }
  if (result.coverage > 1 - 1e-9) result.coverage = 1;
  return result;
}

bool ViewWeighting::blocks(double angle_rad) const {
  return std::ranges::any_of(blocked, [&](AngleRange const& range) {
    double const beyond = angle_rad - range.first_rad + kSameDirectionRad;
    return within_period(beyond, pi) <= range.last_rad - range.first_rad + 2 * kSameDirectionRad;
  });
}

ArcWeights ViewWeighting::weigh(std::span<double const> angles_rad) const {
  std::vector<double> kept;
  kept.reserve(angles_rad.size());
  for (double const angle : angles_rad) {
    if (!blocks(angle)) kept.push_back(whole_turn ? angle / 2 : angle);
  }
  ArcWeights const arcs = arc_weights(kept);
  ArcWeights result{std::vector<double>(angles_rad.size()), arcs.coverage};
  if (short_scan_rad) result.coverage = std::min(1.0, arcs.coverage * 2 * pi / *short_scan_rad);
  for (std::size_t i = 0, next = 0; i < angles_rad.size(); ++i) {
    if (!blocks(angles_rad[i])) result.weights_rad[i] = arcs.weights_rad[next++];
  }
  return result;
}

}  // namespace halfturn
