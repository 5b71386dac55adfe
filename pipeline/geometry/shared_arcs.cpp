#include "pipeline/geometry/shared_arcs.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "pipeline/geometry/arc_weights.h"

namespace halfturn {

SharedArcs::SharedArcs(std::span<double const> angles_rad, Helix const& helix)
    : period_(helix.period_rad), step_(helix.step_rad) {
  for (std::size_t view = 0; view < angles_rad.size(); ++view) {
    double const first = within_period(angles_rad[view] - step_ / 2, period_);
    double const last = within_period(angles_rad[view] + step_ / 2, period_);
    borders_.insert(borders_.end(), {{first, view, true}, {last, view, false}});
    if (last < first) astride_.push_back(view);
  }
  std::ranges::sort(borders_, {}, &Border::place);
}

// A view's weight is its trust times the integral, over its arc, of 1 / (the sum of the trusts).
std::vector<double> SharedArcs::weigh(std::span<double const> trust) const {
  std::vector<double> weights(trust.size());
  auto const counts = [&](Border const& border) { return trust[border.view] > 0; };
  auto const last = std::find_if(borders_.rbegin(), borders_.rend(), counts);
  if (last == borders_.rend()) return weights;
  double sum = 0;
  int open = 0;
  for (std::size_t const view : astride_) {
    sum += trust[view];
    open += trust[view] > 0 ? 1 : 0;
  }
  double const widest = std::max(to_radians(kWidestBridgedGapDeg) - step_, 2 * step_);
  double integral = 0;
  Border before{last->place - period_, last->view};
  for (Border const& border : borders_) {
    if (!counts(border)) continue;
    double const arc = border.place - before.place;
    if (open > 0) {
      integral += arc / sum;
    } else if (arc <= widest) {
      weights[before.view] += arc / 2;
      weights[border.view] += arc / 2;
    }
    double const change = border.opens ? trust[border.view] : -trust[border.view];
    weights[border.view] -= change * integral;
    sum += change;
    open += border.opens ? 1 : -1;
    before = border;
  }
  for (std::size_t const view : astride_) weights[view] += trust[view] * integral;
  for (double& weight : weights) weight *= std::numbers::pi / period_;
  return weights;
}

}  // namespace halfturn
