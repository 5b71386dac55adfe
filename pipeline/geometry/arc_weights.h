#pragma once

#include <span>
#include <vector>

namespace halfturn {

/// A gap wider than this (and than three usual steps) is a missing wedge. Its neighbours keep their
/// usual weight, since stretching them over it would only draw streaks.
inline constexpr double kWidestBridgedGapDeg = 30;

struct ArcWeights {
  /// The arc that each view covers. The sum is pi unless a wedge is missing.
  std::vector<double> weights_rad;
  /// The share of the half-turn that has views at the usual spacing, from 0 to 1.
  double coverage = 0;
};

/// Weights parallel-beam views by the directions that they stand for. Angles may come in any order
/// and over any number of turns; views from the same or opposite sides share their arc equally.
/// Adding or removing a view changes only its neighbours' weights.
ArcWeights arc_weights(std::span<double const> angles_rad);

}  // namespace halfturn
