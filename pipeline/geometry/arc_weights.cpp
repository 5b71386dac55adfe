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

}  // namespace

double usual_step(std::span<double const> angles_rad) {
  std::vector<double> sorted(angles_rad.begin(), angles_rad.end());
  std::sort(sorted.begin(), sorted.end());
  std::vector<double> steps;
  for (std::size_t i = 1; i < sorted.size(); ++i) {
    double const step = sorted[i] - sorted[i - 1];
    if (step > kSameDirectionRad) steps.push_back(step);
  }
  return steps.empty() ? to_radians(1) : median(std::move(steps));
}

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

  double const step = usual_step(angles_rad);
  double const widest = std::max(to_radians(kWidestBridgedGapDeg), 3 * step);
  std::vector<double> arcs(directions);  // From each direction to the next.
  for (std::size_t d = 0; d < directions; ++d) {
    double const next = d + 1 < directions ? folded[order[starts[d + 1]]] : folded[order[0]] + pi;
    double const gap = next - folded[order[starts[d]]];
    arcs[d] = gap > widest + kSameDirectionRad ? step : gap;
    result.coverage += (gap > 1.5 * step ? step : gap) / pi;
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
    return beyond - pi * std::floor(beyond / pi) <=
           range.last_rad - range.first_rad + 2 * kSameDirectionRad;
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
