#include "pipeline/calibrate/axis/axis_finder.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace halfturn {
namespace {

constexpr std::size_t kSpreadViews = 48;
constexpr double kStripeSigma = 2;
/// The error of an axis from the ends of a half-turn, in their finest detail, for each unit of
/// confidence that they lack.
constexpr double kEndsError = 2.5;

/// It falls to the least that counts where the error is 1.5 columns, or blurs by a fifth of one.
double confidence_of(CentreFit const& centre) {
  double const share = centre.error * std::max(1 / 1.5, centre.blurring / 0.2);
  return 1 - (1 - kLeastAxisConfidence) * share;
}

/// Weighs both by their errors. A wide stripe passes for mass that stands still, so a centre that
/// disagrees with the ends counts for nothing.
double refined(MirrorMatch const& ends, double ends_error, CentreFit const& centre) {
  double const gap = centre.axis - ends.column;
  double const error = std::hypot(ends_error, centre.error);
  return ends.column + (std::abs(gap) < 3 * error ? gap * std::pow(ends_error / error, 2) : 0);
}

/// A zinger is bright, so only dips go: a peak may be a thin wire.
Profile without_zingers(Profile profile) {
  Profile const median = median_of_five(profile);
  float const depth = 3 * roughness(profile);
  for (std::size_t u = 0; u < profile.size(); ++u) {
    if (median[u] - profile[u] > depth) profile[u] = median[u];
  }
  return profile;
}

/// Each pair's blends in one band, less what stays at one column. That would match itself while
/// the sample turns, and so draw the axis to it.
void add_pairs(ViewProfiles const& attenuation, std::span<OppositePair const> opposites,
               std::size_t band, Profile const& still, std::vector<ProfilePair>& pairs) {
  auto const blend = [&](std::vector<BlendTerm> const& terms) {
    Profile sum(still.size());
    for (auto const [view, weight] : terms) {
      Profile const profile = without_zingers(minus(attenuation.at(view)[band], still));
      for (std::size_t u = 0; u < sum.size(); ++u)
        sum[u] += static_cast<float>(weight) * profile[u];
    }
    return sum;
  };
  for (OppositePair const& pair : opposites) pairs.push_back({blend(pair.front), blend(pair.back)});
}

std::size_t bands_of(ViewProfiles const& sinograms) { return sinograms.begin()->second.size(); }

int columns_of(ViewProfiles const& sinograms) {
  return static_cast<int>(sinograms.begin()->second.front().size());
}

bool is_sure(MirrorMatch const& match) { return match.confidence >= kLeastAxisConfidence; }

}  // namespace

AxisFinder::AxisFinder(std::vector<double> angles_rad)
    : angles_rad_(std::move(angles_rad)),
      opposites_(find_opposite_views(angles_rad_)),
      spread_(spread_over(opposites_.in_order, kSpreadViews)),
      views_(spread_) {
  for (OppositePair const& pair : opposites_.pairs) {
    for (BlendTerm const& term : pair.front) views_.push_back(term.view);
    for (BlendTerm const& term : pair.back) views_.push_back(term.view);
  }
  std::ranges::sort(views_);
  views_.erase(std::unique(views_.begin(), views_.end()), views_.end());
}

/// The mean of true opposites is its own mirror image, so all of it can go: slits and stripes too.
MirrorMatch AxisFinder::match_moving(ViewProfiles const& attenuation) const {
  std::vector<ProfilePair> pairs;
  for (std::size_t band = 0; band < bands_of(attenuation); ++band) {
    std::vector<ProfilePair> whole;
    Profile mean(columns_of(attenuation));
    add_pairs(attenuation, opposites_.pairs, band, mean, whole);
    for (auto const& [front, back] : whole) {
      for (std::size_t u = 0; u < mean.size(); ++u)
        mean[u] += (front[u] + back[u]) / 2 / whole.size();
    }
    for (auto const& [front, back] : whole)
      pairs.push_back({minus(front, mean), minus(back, mean)});
  }
  return match_mirrored(pairs, opposites_.finest_detail(columns_of(attenuation)));
}

MirrorMatch AxisFinder::match_whole(ViewProfiles const& attenuation) const {
  std::vector<ProfilePair> pairs;
  for (std::size_t band = 0; band < bands_of(attenuation); ++band) {
    Profile const mean = mean_profile(attenuation, spread_, band);
    Profile const stripes = minus(mean, gaussian_smoothed(median_of_five(mean), kStripeSigma));
    add_pairs(attenuation, opposites_.pairs, band, stripes, pairs);
  }
  return match_mirrored(pairs, opposites_.finest_detail(columns_of(attenuation)));
}

/// A round sample on the axis looks the same from all sides.
MirrorMatch AxisFinder::match_still(ViewProfiles const& attenuation) const {
  std::vector<ProfilePair> pairs;
  for (std::size_t band = 0; band < bands_of(attenuation); ++band) {
    Profile const mean = median_of_five(mean_profile(attenuation, spread_, band));
    pairs.push_back({mean, mean});
  }
  return match_mirrored(pairs, OppositeViews{}.finest_detail(columns_of(attenuation)));
}

AxisEvidence AxisFinder::weigh(ViewProfiles const& attenuation) const {
  AxisEvidence evidence{.motion = shows_motion(attenuation, spread_),
                        .centre = fit_mass_centre(attenuation, spread_, angles_rad_)};
  bool const opposite = !opposites_.pairs.empty() && opposites_.extrapolated_rad == 0;
  MirrorMatch best = opposites_.pairs.empty() ? MirrorMatch{} : match_whole(attenuation);
  if (opposite && evidence.motion) {
    MirrorMatch const moving = match_moving(attenuation);
    evidence.mirrored = is_sure(moving);
    bool const apart = std::abs(moving.column - best.column) > 1;
    if (is_sure(moving) && (apart || moving.confidence > best.confidence)) best = moving;
  }
  if (!evidence.motion && !is_sure(best) && spread_.size() > 1) best = match_still(attenuation);
  if (auto const& centre = evidence.centre) {
    MirrorMatch const fit{centre->axis, confidence_of(*centre)};
    double const detail = opposites_.finest_detail(columns_of(attenuation));
    if (!is_sure(best)) {
      if (is_sure(fit)) best = fit;
    } else if (!opposite) {
      best.column = refined(best, kEndsError * detail * (1 - best.confidence), *centre);
    }
  }

  evidence.estimate.confidence = best.confidence;
  if (is_sure(best)) {
    evidence.estimate.axis = best.column;
  } else if (opposites_.pairs.empty()) {
    evidence.estimate.doubt = opposites_.lack;
  } else {
    evidence.estimate.doubt = fmt::format(
        "opposite views mirror each other about no one column (confidence {:.2f}, and it takes "
        "{}): the sample may be out of view, faint or moving, or the angles wrong",
        best.confidence, kLeastAxisConfidence);
  }
  return evidence;
}

}  // namespace halfturn
