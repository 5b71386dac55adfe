#include "pipeline/calibrate/axis/opposite_views.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>
#include <ranges>

#include "pipeline/calibrate/axis/view_profiles.h"
#include "pipeline/geometry/grid.h"

namespace halfturn {
namespace {

using std::numbers::pi;

constexpr std::size_t kMostPairs = 24;
constexpr std::size_t kFewestPairs = 8;
constexpr int kEndViews = 4;  // From each end of a half-turn.
constexpr int kEndDegree = 3;
constexpr double kWidestGapSteps = 4.5;
constexpr double kWidestGapDeg = 6;  // However fine the steps.

struct Direction {
  double angle = 0;
  std::size_t view = 0;
};

/// How many of the views make the first turn, if the stage takes small steps. Else all of them.
std::size_t first_turn(std::span<double const> angles_rad) {
  double turned = 0;
  for (std::size_t i = 1; i < angles_rad.size(); ++i) {
    double const step = std::remainder(angles_rad[i] - angles_rad[i - 1], 2 * pi);
    if (std::abs(step) > to_radians(10)) break;
    turned += step;
    if (std::abs(turned) >= 2 * pi) return i;
  }
  return angles_rad.size();
}

/// In order, counted from the first one after the widest gap.
std::vector<Direction> directions_of(std::span<double const> angles_rad) {
  std::vector<Direction> all;
  all.reserve(angles_rad.size());
  for (std::size_t i = 0; i < angles_rad.size(); ++i) {
    all.push_back({within_turn(angles_rad[i]), i});
  }
  std::ranges::stable_sort(all, {}, &Direction::angle);
  std::size_t first = 0;
  double widest = all.front().angle + 2 * pi - all.back().angle;
  for (std::size_t i = 1; i < all.size(); ++i) {
    if (double const gap = all[i].angle - all[i - 1].angle; gap > widest + 1e-9) {
      widest = gap;
      first = i;
    }
  }
  std::ranges::rotate(all, all.begin() + first);
  double const start = all.front().angle;
  for (Direction& direction : all) direction.angle = within_turn(direction.angle - start);
  return all;
}

/// The gap in which a quarter of the arc lies in narrower ones. Neither views that repeat a
/// direction nor a run of lost ones moves it.
double step_of(std::vector<Direction> const& directions) {
  std::vector<double> gaps;
  for (std::size_t i = 1; i < directions.size(); ++i) {
    gaps.push_back(directions[i].angle - directions[i - 1].angle);
  }
  std::ranges::sort(gaps);
  double sum = 0;
  for (double const gap : gaps) {
    sum += gap;
    if (sum > directions.back().angle / 4) return gap;
  }
  return to_radians(1);
}

/// From the first on, those that lie more than `least` apart.
std::vector<Direction> thinned(auto const& directions, double least) {
  std::vector<Direction> kept;
  for (Direction const& next : directions) {
    if (kept.empty() || std::abs(next.angle - kept.back().angle) > least) kept.push_back(next);
  }
  return kept;
}

std::vector<OppositePair> interpolated_pairs(std::vector<Direction> const& directions,
                                             double step) {
  std::vector<OppositePair> all;
  for (Direction const& front : directions) {
    auto const after =
        std::ranges::lower_bound(directions, front.angle + pi, {}, &Direction::angle);
    if (after == directions.end()) break;
    Direction const& before = after[-1];
    double const gap = after->angle - before.angle;
    if (gap > 2.5 * step) continue;
    double const share = (front.angle + pi - before.angle) / gap;
    all.push_back({{{front.view, 1}}, {{before.view, 1 - share}, {after->view, share}}});
    std::erase_if(all.back().back, [](BlendTerm const& term) { return term.weight < 1e-4; });
  }
  return spread_over(all, kMostPairs);
}

/// Fits one polynomial in the angle, plus a jump, across the place where the scan's end meets its
/// mirrored beginning. The least-squares jump is `front - back`, and is 0 at the true axis.
OppositePair meeting_ends(std::vector<Direction> const& directions, double step) {
  using Vector = std::array<double, 2 * kEndViews>;
  auto const dot = [](Vector const& a, Vector const& b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
  };
  auto const remove = [&](Vector& from, Vector const& part) {
    double const amount = dot(from, part) / dot(part, part);
    for (std::size_t i = 0; i < from.size(); ++i) from[i] -= amount * part[i];
  };
  // Views that lay far closer than the gap is wide would carry their noise across it.
  auto const starts = thinned(directions, 0.7 * step);
  auto const ends = thinned(directions | std::views::reverse, 0.7 * step);
  if (std::ssize(starts) < 2 * kEndViews || std::ssize(ends) < 2 * kEndViews) return {};
  Vector place{};
  Vector jump{};
  for (int i = 0; i < kEndViews; ++i) {
    place[i] = (ends[i].angle - pi) / step;
    place[kEndViews + i] = starts[i].angle / step;
    jump[i] = 1;
  }
  std::array<Vector, kEndDegree + 1> basis{};
  for (int power = 0; power <= kEndDegree; ++power) {
    for (std::size_t i = 0; i < place.size(); ++i) basis[power][i] = std::pow(place[i], power);
    for (int lower = 0; lower < power; ++lower) remove(basis[power], basis[lower]);
    remove(jump, basis[power]);
  }
  OppositePair pair;
  for (int i = 0; i < kEndViews; ++i) {
    pair.front.push_back({ends[i].view, jump[i] / dot(jump, jump)});
    pair.back.push_back({starts[i].view, -jump[kEndViews + i] / dot(jump, jump)});
  }
  return pair;
}

}  // namespace

double OppositeViews::finest_detail(int columns) const {
  // Extrapolation holds only for detail that is wider than the distance that it moves meanwhile.
  return std::max(
      {std::clamp(columns / 32.0, 0.7, 1.5), columns / 400.0, extrapolated_rad * columns / 4});
}

OppositeViews find_opposite_views(std::span<double const> angles_rad) {
  if (angles_rad.empty()) return {.lack = "there are no views"};
  auto const all = directions_of(angles_rad.first(first_turn(angles_rad)));
  double const step = step_of(all);
  auto const directions = thinned(all, step / 4);
  OppositeViews found;
  for (Direction const& direction : directions) found.in_order.push_back(direction.view);
  if (std::ssize(directions) < 2 * kEndViews) {
    found.lack = fmt::format("it takes views from {} directions, and there are {}", 2 * kEndViews,
                             directions.size());
    return found;
  }
  auto pairs = interpolated_pairs(directions, step);
  double const gap = pi - directions.back().angle;
  if (pairs.size() >= kFewestPairs || (!pairs.empty() && gap < -kWidestGapSteps * step)) {
    found.pairs = std::move(pairs);
    return found;
  }
  if (std::abs(gap) <= std::max(kWidestGapSteps * step, to_radians(kWidestGapDeg))) {
    if (auto pair = meeting_ends(directions, std::max(step, gap / 2)); !pair.front.empty()) {
      found.pairs = {std::move(pair)};
      found.extrapolated_rad = std::max(gap, step);
      return found;
    }
  }
  found.lack = fmt::format("no two views are opposite: they span {:.1f} degrees",
                           to_degrees(directions.back().angle));
  return found;
}

}  // namespace halfturn
