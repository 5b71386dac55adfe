#include "pipeline/steering/baseline.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <utility>

#include "pipeline/geometry/arc_weights.h"
#include "pipeline/geometry/orbit.h"
#include "pipeline/recon/direct/direct.h"

namespace halfturn {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

double usual_step_rad(std::vector<WeightedView> const& views) {
  std::vector<double> directions(views.size());
  std::ranges::transform(views, directions.begin(),
                         [](WeightedView const& view) { return within_turn(view.angle_rad); });
  return usual_step(directions);
}

/// Gives each view the nearest unused one of `before`, if that is within about half a step. Views
/// that share an angle are paired in their order.
std::vector<ViewMatch> match_views(std::vector<WeightedView> const& after,
                                   std::vector<WeightedView> const& before) {
  constexpr double kSameRad = 1e-7;
  std::multimap<double, int> unused;
  for (int i = 0; i < std::ssize(before); ++i) unused.emplace(within_turn(before[i].angle_rad), i);
  double const tolerance = 0.55 * usual_step_rad(after);
  std::vector<ViewMatch> matches;
  for (int i = 0; i < std::ssize(after) && !unused.empty(); ++i) {
    double const angle = within_turn(after[i].angle_rad);
    auto const distance = [&](auto const& entry) {
      return std::abs(std::remainder(entry->first - angle, kTurn));
    };
    auto const next = unused.lower_bound(angle - kSameRad);
    auto const above = next == unused.end() ? unused.begin() : next;
    auto const below =
        unused.lower_bound(std::prev(next == unused.begin() ? unused.end() : next)->first);
    auto const nearest = distance(above) < distance(below) - 1e-9 ? above : below;
    if (distance(nearest) >= tolerance) continue;
    matches.push_back({i, nearest->second});
    unused.erase(nearest);
  }
  return matches;
}

/// Whether the matched views see more than half of what all do. Those of a pause count as one.
bool has_most_directions(std::vector<ViewMatch> const& matches,
                         std::vector<WeightedView> const& views) {
  if (matches.size() < 2) return false;
  if (2 * matches.size() > views.size()) return true;
  double all = 0;
  double matched = 0;
  for (WeightedView const& view : views) all += view.weight_rad;
  for (ViewMatch const& match : matches) matched += views[match.after].weight_rad;
  return matched > 0.6 * all;
}

/// A short scan's views are weighted by their place in its arc, so only the same arc cancels them.
bool weighted_alike(Snapshot const& snapshot, FilteredViews const& before) {
  auto const& cone = snapshot.resolved.filter.cone;
  if (!cone || !cone->short_scan) return true;
  std::vector<Pose> const now = snapshot.shards.front().input.poses();
  std::vector<Pose> const then = before.poses();
  if (!is_short_scan(now) && !is_short_scan(then)) return true;
  Arc const a = arc_of(now);
  Arc const b = arc_of(then);
  double const tolerance = 0.1 * usual_step_rad(before.views);
  return std::abs(std::remainder(a.first_rad - b.first_rad, kTurn)) < tolerance &&
         std::abs(a.length_rad - b.length_rad) < tolerance;
}

bool precedes(Provenance const& a, Provenance const& b) {
  if (a.last_frame_time < b.first_frame_time) return true;
  if (a.scan == b.scan) return a.last_frame < b.first_frame;
  // No half-turn waits this long for the monitors, so the clock has been set back.
  return a.last_frame_time > b.first_frame_time + std::chrono::seconds(10);
}

std::size_t bytes_of(Snapshot const& snapshot, std::size_t shard) {
  FilteredViews const& input = snapshot.shards[shard].input;
  std::size_t const lost =
      std::min<std::size_t>(snapshot.provenance.missing_frames, input.views.size() / 3);
  return (input.views.size() + lost) * input.layout().bytes();
}

}  // namespace

void Baseline::reserve(MonitorQueues& queues, Snapshot const& snapshot) {
  for (StoredSpan& span : spans_) {
    if (span.serial != 0) continue;
    span.memory.resize(queues.size());
    for (std::size_t shard = 0; shard < queues.size(); ++shard) {
      halfturn::reserve(span.memory[shard], *queues[shard].backend, bytes_of(snapshot, shard));
    }
  }
}

std::optional<Reference> Baseline::find(Snapshot const& snapshot) const {
  std::vector<WeightedView> const& views = snapshot.shards.front().input.views;
  std::optional<Reference> best;
  for (StoredSpan const& span : spans_) {
    if (span.serial == 0 || (best && best->span->serial > span.serial)) continue;
    if (!precedes(span.provenance, snapshot.provenance)) continue;
    if (!weighted_alike(snapshot, span.views.front())) continue;
    std::vector<ViewMatch> matches = match_views(views, span.views.front().views);
    if (has_most_directions(matches, views)) {
      best = Reference{&span, std::move(matches)};
    }
  }
  return best;
}

void Baseline::store(MonitorQueues& queues, Snapshot const& snapshot, std::uint64_t serial,
                     StoredSpan const* replaced) {
  auto const worth = [&](StoredSpan const& stored) -> std::int64_t {
    if (&stored == replaced) return -2;
    if (stored.serial != 0 && !precedes(stored.provenance, snapshot.provenance)) return -1;
    return static_cast<std::int64_t>(stored.serial);
  };
  StoredSpan& span = *std::ranges::min_element(spans_, {}, worth);
  span.serial = 0;
  span.views = views_of(snapshot);
  for (std::size_t shard = 0; shard < queues.size(); ++shard) {
    FilteredViews& views = span.views[shard];
    ViewLayout const layout = views.layout();
    Buffer& memory = span.memory[shard];
    halfturn::reserve(memory, *queues[shard].backend, views.views.size() * layout.bytes());
    // To ask a card for each view's copy would take ten times as long as this one launch.
    views = bin_views(*queues[shard].queue, views, {}, layout, memory.data());
  }
  queues.finish();
  span.provenance = snapshot.provenance;
  span.transmissions = snapshot.transmissions;
  span.serial = serial;
}

bool Baseline::overlaps(Snapshot const& snapshot) const {
  return std::ranges::any_of(spans_, [&](StoredSpan const& span) {
    return span.serial != 0 && !precedes(span.provenance, snapshot.provenance);
  });
}

int Baseline::size() const {
  return static_cast<int>(
      std::ranges::count_if(spans_, [](StoredSpan const& span) { return span.serial != 0; }));
}

void Baseline::clear() {
  for (StoredSpan& span : spans_) span.serial = 0;
  outcome_ = Outcome::kNone;
}

}  // namespace halfturn
