#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace halfturn {

struct BlendTerm {
  std::size_t view = 0;
  double weight = 0;
};

/// Two blends of views that show the sample from opposite sides: each is the other's mirror image
/// about the rotation axis.
struct OppositePair {
  std::vector<BlendTerm> front;
  std::vector<BlendTerm> back;
};

struct OppositeViews {
  std::vector<OppositePair> pairs;
  /// One view for each direction, from the first after the widest gap.
  std::vector<std::size_t> in_order;
  /// How far the blends reach beyond the angles that were measured. 0 where they interpolate.
  double extrapolated_rad = 0;
  std::string lack;  ///< Why there are no pairs.

  /// The sigma, in columns, of the finest detail that is worth comparing in rows of this length.
  double finest_detail(int columns) const;
};

/// A scan of well over a half-turn has many pairs. A half-turn has one: its two ends, each carried
/// on to where they meet. Angles may come in any order, and over any number of turns. Of a steady
/// scan of many turns only the first is used, since the sample may change.
OppositeViews find_opposite_views(std::span<double const> angles_rad);

}  // namespace halfturn
