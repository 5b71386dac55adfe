#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <vector>

#include "pipeline/calibrate/axis/mirror_match.h"

namespace halfturn {

/// A few sinograms of some of a scan's views, on the host: for each view that is held, one profile
/// for each band of rows. All profiles have one length.
using ViewProfiles = std::map<std::size_t, std::vector<Profile>>;

/// At most `most` of the indices below `count`, evenly spread.
std::vector<std::size_t> spread_indices(std::size_t count, std::size_t most);

/// The items at those indices.
template <class T>
std::vector<T> spread_over(std::vector<T> const& all, std::size_t most) {
  std::vector<T> some;
  for (std::size_t const i : spread_indices(all.size(), most)) some.push_back(all[i]);
  return some;
}

Profile minus(Profile profile, Profile const& other);

/// Over `views`, of which there is at least one.
Profile mean_profile(ViewProfiles const& sinograms, std::span<std::size_t const> views,
                     std::size_t band);

/// The standard deviation of what differs from one value to the next, leaving edges aside.
float roughness(Profile const& profile);

/// Whether `views` differ by more than noise and the beam's flicker: something turns in them.
bool shows_motion(ViewProfiles const& sinograms, std::span<std::size_t const> views);

}  // namespace halfturn
