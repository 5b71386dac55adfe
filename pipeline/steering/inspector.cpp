#include "pipeline/steering/inspector.h"

#include <algorithm>
#include <cmath>

#include "pipeline/steering/changes/unmasking.h"
#include "pipeline/steering/motion/jumps.h"

namespace halfturn {
namespace {

/// Rounding leaves this much "noise" in any data, as a share of the sample's attenuation; and this
/// much per pixel where there is no sample.
constexpr double kRelativeNoiseFloor = 0.001;
constexpr double kNoiseFloorPerPixel = 1e-7;
/// A new scan that differs by this share of the sample's attenuation shows something else.
constexpr double kOtherSampleShare = 0.3;

}  // namespace

Inspector::Inspector(MonitorQueues& queues, Scope const& scope, int views)
    : queues_(queues), map_(queues, scope, views), meter_(queues, scope, views) {}

void Inspector::prepare(Snapshot const& snapshot, bool follow) {
  if (!follow) follower_.reset();
  if (follow && !follower_) follower_.emplace(queues_, map_, snapshot);
}

std::optional<Inspector::Answer> Inspector::compare(Snapshot const& snapshot,
                                                    Reference const& reference,
                                                    Difference& difference,
                                                    Question const& question) {
  if (!sample_rms_) measure(snapshot, {});
  map_.update(difference);
  auto const differs = [&] {
    return reference.span->provenance.scan != snapshot.provenance.scan &&
           map_.rms() > kOtherSampleShare * *sample_rms_;
  };
  double const floor = kRelativeNoiseFloor * *sample_rms_ +
                       kNoiseFloorPerPixel / snapshot.resolved.volume.options.pixel_length +
                       difference.offset() / 3;
  double threshold = question.threshold;
  std::optional<std::vector<Peak>> plain;
  auto const stirred = [&] { return !plain.emplace(map_.peaks(threshold, floor)).empty(); };

  Answer answer;
  bool const differed = differs();
  if (question.follow) {
    answer.motion = follower_->follow(snapshot, reference, difference, stirred, question.start);
    threshold *= follower_->caution();
    if (threshold > question.threshold) plain.reset();
  }
  bool const followed = question.follow && follower_->followed();
  // Drift between scans is followed, but a stage that has moved further shows another part.
  if (differed && (!followed || differs() ||
                   length(answer.motion->views.move()) > 2 * JumpTracker::kLeastJump)) {
    return std::nullopt;
  }
  if (question.zones.empty()) return answer;

  answer.findings = find_unmasked(map_.scope(), [&](std::span<Bounds const> cuts) {
    if (!cuts.empty()) {
      SliceRange const rows = difference.cut(queues_, snapshot, reference, cuts);
      map_.update(difference, followed ? std::nullopt : std::optional(rows));
      if (followed) follower_->explain_again();
    }
    if (followed) {
      return find_changes(queues_, map_, difference,
                          map_.peaks(threshold, floor, follower_->leftovers()), question.zones,
                          follower_->explained_rms());
    }
    if (!plain || !cuts.empty()) stirred();
    return find_changes(queues_, map_, difference, *plain, question.zones, 0);
  });
  return answer;
}

std::vector<Moments> Inspector::measure(Snapshot const& snapshot,
                                        std::vector<SeriesMeter::Request> requests) {
  std::size_t const wanted = requests.size();
  Zone const all(WholeVolume{}, snapshot.resolved);
  auto const whole =
      std::ranges::find_if(requests,
                           [&](SeriesMeter::Request const& request) {
                             return !request.zone.disc && request.zone.bounds == all.bounds;
                           }) -
      requests.begin();
  if (whole == std::ssize(requests)) requests.push_back({all});
  std::vector<Moments> results = meter_.measure(snapshot, requests);
  sample_rms_ = std::sqrt(results[whole].squares / std::max(results[whole].count, 1.0));
  results.resize(wanted);
  return results;
}

}  // namespace halfturn
