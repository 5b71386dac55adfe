#include "pipeline/calibrate/judge/judge.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "pipeline/calibrate/axis/axis_finder.h"
#include "pipeline/calibrate/axis/fan_rebinning.h"
#include "pipeline/calibrate/axis/sharpness.h"
#include "pipeline/calibrate/axis/tilt_finder.h"
#include "pipeline/calibrate/judge/value_kind.h"
#include "pipeline/geometry/orbit.h"

namespace halfturn {
namespace {

using std::numbers::pi;

/// An axis this near to the detector's middle, in columns, cannot be told from it.
constexpr double kAtTheMiddle = 0.2;
constexpr std::size_t kMostViews = 360;
/// A sample whose shadow's variance changes by more than this share is a plate, or a few grains.
constexpr double kThinBreathing = 0.25;
/// From a little over a turn in radians down. Nobody scans so few degrees.
constexpr double kFewDegrees = 6.6;

std::vector<double> scaled(std::vector<double> angles, double scale) {
  for (double& angle : angles) angle *= scale;
  return angles;
}

std::vector<std::size_t> spread_views(std::vector<double> const& angles) {
  return spread_over(find_opposite_views(angles).in_order, kMostViews);
}

/// Vectors say for themselves where the detector is.
bool may_be_offset(Geometry const& geometry, std::vector<double> const& angles) {
  std::vector<Pose> poses;
  poses.reserve(angles.size());
  for (double const angle : angles) poses.push_back({angle});
  return !geometry.vectors && to_degrees(arc_of(poses).length_rad) > 300;
}

/// Blunt features mirror each other fairly well at any angles, so it takes more than that to beat a
/// reading that gives an axis too.
bool overturns(AxisEvidence const& rival, AxisEvidence const& held) {
  if (!held.centre) return rival.estimate.confidence > 0.75;
  return rival.centre && rival.centre->stray < 1.2 * held.centre->stray + 0.01;
}

/// The mean square by which two views differ, in detail coarse enough to be more than noise.
/// With `fold`, which is twice the axis, the first is mirrored.
double difference(std::vector<Profile> const& first, std::vector<Profile> const& second,
                  std::optional<double> fold = {}) {
  double sum = 0;
  double count = 0;
  for (std::size_t band = 0; band < first.size(); ++band) {
    Profile const a = gaussian_smoothed(first[band], 2);
    Profile const b = gaussian_smoothed(second[band], 2);
    for (int u = 0; u < std::ssize(a); ++u) {
      double const at = fold ? *fold - u : u;
      auto const left = static_cast<int>(std::floor(at));
      if (left < 0 || left + 1 >= std::ssize(a)) continue;
      sum += std::pow(std::lerp(a[left], a[left + 1], at - left) - b[u], 2);
      ++count;
    }
  }
  return sum / std::max(count, 1.0);
}

/// Whether it takes a further step to get from the `last` view of a turn to the first. The views to
/// either side show what a step looks like, with noise of their own. From the second last to the
/// second it then takes three, so the share is a third, and otherwise nothing.
bool stops_short(ViewProfiles const& views, std::size_t last) {
  double across = 0;
  double wider = 0;
  double squares = 0;
  for (std::size_t band = 0; band < views.at(0).size(); ++band) {
    std::array<Profile, 3> steps;
    for (std::size_t k = 0; k < steps.size(); ++k) {
      steps[k] = minus(views.at(k)[band], views.at(last - k)[band]);
    }
    Profile const step = gaussian_smoothed(steps[2], 1.5);
    for (std::size_t u = 0; u < step.size(); ++u) {
      across += steps[0][u] * step[u];
      wider += steps[1][u] * step[u];
      squares += std::pow(steps[0][u] * step[u], 2);
    }
  }
  return wider > 4 * std::sqrt(squares) && across > wider / 6;
}

class Judge {
 public:
  Judge(ViewSource& source, ScanQuestion const& question)
      : source_(source),
        question_(question),
        spec_(question.spec),
        sample_(source, question.angles_rad.size(), question.spec, question.geometry) {}

  ScanVerdict verdict() {
    ScanVerdict verdict{.values = judge_values()};
    spec_.corrections.minus_log = verdict.values != ValueKind::kAttenuation;
    sample_.settle(spec_.corrections.minus_log);
    AxisEvidence evidence;
    if (!question_.axis || question_.angles != AngleTrust::kStated) {
      evidence = judge_angles(verdict);
    }
    std::vector<double> const angles = scaled(question_.angles_rad, verdict.angle_scale);
    if (!question_.axis) {
      verdict.axis = refined(sharpened(evidence, angles), angles);
      verdict.empty = !verdict.axis.axis && !evidence.motion;
    }
    if (auto const axis = question_.axis ? question_.axis : verdict.axis.axis) {
      verdict.offset = is_offset(*axis - sample_.first_column(), angles);
    }
    return verdict;
  }

 private:
  ValueKind judge_values() {
    if (!spec_.corrections.minus_log) return ValueKind::kAttenuation;
    if (!question_.values_open) return ValueKind::kLight;
    return kind_of_values(sample_.values(sample_.spread()), sample_.spread(),
                          spec_.raw.dtype != DType::kFloat32);
  }

  double middle() const { return (spec_.raw.columns - 1) / 2.0; }

  /// With the question's angles times `scale`.
  AxisEvidence weigh(double scale) {
    std::vector<double> const angles = scaled(question_.angles_rad, scale);
    if (question_.geometry.cone) return weigh_fan(angles);
    AxisFinder const finder(angles);
    return finder.weigh(sample_.attenuation(finder.views()));
  }

  AxisEvidence weigh_fan(std::vector<double> const& angles) {
    std::vector<std::size_t> const views = spread_views(angles);
    ViewProfiles const fan = sample_.attenuation(views);
    Geometry const& cone = question_.geometry;
    AxisEvidence evidence{.estimate = {.doubt = "the views cover less than the cone's fan"},
                          .motion = true};
    double axis = middle() - sample_.first_column();
    for (int pass = 0; pass < 2; ++pass) {
      auto const [parallel_angles, parallel] = rebin_fan(
          fan, views, angles, axis, (cone.source_to_axis + cone.axis_to_detector) / cone.pixel);
      if (parallel.empty()) break;
      evidence = AxisFinder(parallel_angles).weigh(parallel);
      if (std::abs(evidence.estimate.axis.value_or(axis) - axis) < 1) break;
      axis = *evidence.estimate.axis;
    }
    return evidence;
  }

  /// Compares what the angles may mean, and gives the evidence for the reading that wins.
  AxisEvidence judge_angles(ScanVerdict& verdict) {
    AxisEvidence best = weigh(1);
    if (question_.angles == AngleTrust::kStated || !best.motion) return best;
    auto const [least, most] = std::ranges::minmax(question_.angles_rad);
    double const span_deg = to_degrees(most - least);
    bool const missing = question_.angles == AngleTrust::kMissing;
    std::vector<double> rivals{missing ? 2 : to_degrees(1)};
    if (!missing && span_deg > 1000) rivals.push_back(to_radians(1));
    // Views that bear their angles out beat those that cannot, and those beat ones that belie them.
    auto const support = [&](AxisEvidence const& evidence, double scale) {
      if (evidence.mirrored) return *evidence.mirrored ? 2 : 0;
      return span_deg * scale > kFewDegrees && evidence.estimate.axis ? 1 : 0;
    };
    for (double const scale : rivals) {
      if (support(best, verdict.angle_scale) == 2) break;
      AxisEvidence rival = weigh(scale);
      if (support(rival, scale) <= support(best, verdict.angle_scale)) continue;
      if (support(best, verdict.angle_scale) == 1 && !overturns(rival, best)) continue;
      best = std::move(rival);
      verdict.angle_scale = scale;
    }
    if (!missing) return best;

    // Half a turn of a square on the axis looks just like a whole turn of something else.
    if (auto const& centre = best.centre;
        verdict.angle_scale == 2 && centre && centre->swing < 0.1 && centre->breathing < 0.01) {
      verdict.angles_fit = false;
      return best;
    }
    if (lacks_end(verdict.angle_scale, best)) {
      verdict.angle_scale *= short_of_end();
      best = weigh(verdict.angle_scale);
    }
    if (auto const& centre = best.centre; centre && best.mirrored != true) {
      verdict.angles_fit = centre->misfit < std::max(0.3, 0.15 * centre->swing);
    }
    return best;
  }

  double short_of_end() const { return pi / (pi + question_.step_rad); }

  /// For missing angles: whether the last view is one step short of repeating the first.
  bool lacks_end(double half_turns, AxisEvidence const& evidence) {
    std::vector<double> const& angles = question_.angles_rad;
    double const step = question_.step_rad;
    if (step == 0 || angles.size() < 8) return false;
    if (angles[2] > 2.5 * step || angles.back() < pi - step / 2) return false;
    std::size_t const last = angles.size() - 1;
    if (half_turns == 2) {
      return stops_short(
          sample_.attenuation(std::array<std::size_t, 6>{0, 1, 2, last - 2, last - 1, last}), last);
    }
    if (!question_.axis && !evidence.estimate.axis) return false;
    double const fold =
        2 * (question_.axis ? *question_.axis - sample_.first_column() : *evidence.estimate.axis);
    ViewProfiles const ends = sample_.attenuation(std::array<std::size_t, 4>{0, 1, 2, last});
    double const one_step = difference(ends.at(0), ends.at(1));
    if (difference(ends.at(0), ends.at(2)) < 1.5 * one_step) return false;
    double const to_first = difference(ends.at(last), ends.at(0), fold);
    double const to_second = difference(ends.at(last), ends.at(1), fold);
    return to_second - to_first > 1.5 * one_step && to_first > one_step / 2;
  }

  /// A half-turn's ends may see a thin sample only where it is faint, and its centre of mass is
  /// noisy. Yet it is such a sample's picture that a small miss spoils.
  AxisEstimate sharpened(AxisEvidence const& evidence, std::vector<double> const& angles) {
    AxisEstimate estimate = evidence.estimate;
    if (!estimate.axis || evidence.mirrored.has_value() || !question_.geometry.level() ||
        !evidence.centre || evidence.centre->breathing < kThinBreathing) {
      return estimate;
    }
    std::vector<std::size_t> const views = spread_views(angles);
    estimate.axis = sharpest_axis(sample_.attenuation(views), views, angles, *estimate.axis)
                        .value_or(*estimate.axis);
    return estimate;
  }

  /// As a raw column, with the axis's tilt.
  AxisEstimate refined(AxisEstimate estimate, std::vector<double> const& angles) {
    if (estimate.axis) *estimate.axis += sample_.first_column();
    TiltFinder tilt(question_.geometry.level() ? angles : std::vector<double>{}, spec_);
    if (!tilt.views().empty()) {
      std::array const crop{tilt.rows()};
      auto const calibration =
          sample_.has_flats() ? source_.calibration(crop) : std::vector<PixelCalibration>{};
      source_.read(tilt.views(), crop, [&](std::size_t view, std::size_t, void const* raw) {
        tilt.add(view, raw, calibration.empty() ? nullptr : calibration.data());
      });
    }
    estimate = tilt.refine(std::move(estimate));
    if (estimate.axis && std::abs(*estimate.axis - middle()) <= kAtTheMiddle)
      estimate.axis = middle();
    return estimate;
  }

  /// `axis` is a column of the sample.
  bool is_offset(double axis, std::vector<double> const& angles) {
    if (!may_be_offset(question_.geometry, angles)) return false;
    ViewProfiles const views = sample_.attenuation(sample_.spread());
    std::vector<std::size_t> const& spread = sample_.spread();
    for (std::size_t band = 0; band < views.begin()->second.size(); ++band) {
      Profile mean = gaussian_smoothed(median_of_five(mean_profile(views, spread, band)), 1);
      auto const last = static_cast<double>(mean.size() - 1);
      if (2 * axis > last) std::ranges::reverse(mean);
      double const near = std::min(axis, last - axis);
      if (near < 1 || near > 0.47 * last) return false;
      // Beyond the near edge's mirror image, only one half of the turn sees the sample.
      std::span const beyond(mean.begin() + std::lround(2 * near) + 1, mean.end());
      if (beyond.empty()) return false;
      auto const [air, densest] = std::ranges::minmax(beyond);
      float const least = std::max(0.05f * (std::ranges::max(mean) - air),
                                   4 * roughness(mean_profile(views, spread, band)));
      bool const far_edge_in_air = mean.back() - air < least && beyond.size() >= 4;
      if (mean.front() - air > least && densest - air > least &&
          (near < 0.35 * last ||
           (far_edge_in_air && beyond[beyond.size() - 4] - air < least / 2))) {
        return true;
      }
    }
    return false;
  }

  ViewSource& source_;
  ScanQuestion const& question_;
  FilterSpec spec_;
  ScanSample sample_;
};

}  // namespace

ScanVerdict judge_scan(ViewSource& source, ScanQuestion const& question) {
  if (question.axis && question.angles == AngleTrust::kStated && !question.values_open &&
      !may_be_offset(question.geometry, question.angles_rad)) {
    return {question.spec.corrections.minus_log ? ValueKind::kLight : ValueKind::kAttenuation};
  }
  return Judge(source, question).verdict();
}

}  // namespace halfturn
