#pragma once

#include <optional>
#include <span>
#include <vector>

namespace halfturn {

/// A gap wider than this (and than three usual steps) is a missing wedge. Its neighbours keep their
/// usual weight, since stretching them over it would only draw streaks.
inline constexpr double kWidestBridgedGapDeg = 30;

/// The scan's own step: the median distance between neighbouring angles before they are folded,
/// which interleaves the half-turns of a longer scan at arbitrary distances.
double usual_step(std::span<double const> angles_rad);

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

/// The directions from one angle up to the other, and those opposite them.
struct AngleRange {
  double first_rad = 0;
  double last_rad = 0;

  bool operator==(AngleRange const&) const = default;
};

/// Which views count, and for what.
struct ViewWeighting {
  /// Opposite views see different parts of the sample, so neither stands in for the other, and
  /// coverage is a share of the whole turn. The weights still add up to pi.
  bool whole_turn = false;
  std::vector<AngleRange> blocked;
  /// For a cone beam's short scan: the arc that it needs, of which coverage is then a share.
  std::optional<double> short_scan_rad;

  bool blocks(double angle_rad) const;

  /// As `arc_weights`. A blocked view has weight 0, and its neighbours are weighted as if it had
  /// been lost.
  ArcWeights weigh(std::span<double const> angles_rad) const;

  bool operator==(ViewWeighting const&) const = default;
};

}  // namespace halfturn
