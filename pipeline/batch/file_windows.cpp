#include "pipeline/batch/file_windows.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "pipeline/batch/file_flats.h"
#include "pipeline/live/window/jumping_angles.h"
#include "pipeline/settings/window_spec.h"

namespace halfturn {
namespace {

/// By then it shows whether angles jump about.
constexpr int kViewsToJudge = 16;

/// Up to `most` spans of a stream that has these projections.
std::vector<ProjectionRange> spans_of(ScanInfo const& scan, std::vector<int> const& frames,
                                      ProjectionRange all, WindowSpec const& spec,
                                      std::size_t most) {
  Window window(spec);
  std::vector<std::uint64_t> numbers;
  std::vector<ProjectionRange> spans;
  auto const place_of = [&](View const& view) {
    return all.first +
           static_cast<int>(std::ranges::lower_bound(numbers, view.number) - numbers.begin());
  };
  auto const advance = [&](bool ended) {
    for (Span const& span : window.advance({.ended = ended, .settle_time = Duration::min()})) {
      if (span.views.empty() || spans.size() == most) continue;
      spans.push_back({place_of(span.views.front()), place_of(span.views.back()) + 1});
    }
  };
  for (int i = all.first; i < all.end && spans.size() < most; ++i) {
    StoredFrame const& frame = scan.frames[frames[i]];
    std::uint64_t const next = numbers.empty() ? 0 : numbers.back() + 1;
    numbers.push_back(std::max(frame.number.value_or(0), next));
    window.add({.number = numbers.back(), .stated_angle_deg = frame.angle_deg});
    advance(false);
  }
  advance(true);
  return spans;
}

}  // namespace

std::vector<ProjectionRange> split_into_scans(ScanInfo const& scan, ProjectionRange all) {
  std::vector<int> const frames = scan.frames_of(FrameType::kProjection);
  auto const turn = [&](int from, int to) {
    return std::remainder(scan.frames[frames[to]].angle_deg - scan.frames[frames[from]].angle_deg,
                          360);
  };
  std::vector<ProjectionRange> scans{all};
  for (int i = all.first + 3; i + 1 < all.end; ++i) {
    int const first = scans.back().first;
    double const step = turn(first, first + 1);
    double const tolerance = std::abs(step) / 2;
    // Angles that jump about come close to any other, and are cut by count whatever they do.
    bool const repeats = std::abs(step) < 30 && i >= first + 3 &&
                         std::abs(turn(first, i)) < tolerance &&
                         std::abs(turn(first + 1, i + 1)) < tolerance;
    if (!repeats) continue;
    // Neither a stage that turns on, perhaps past lost frames, nor one that has swung back.
    double const arrival = turn(i - 1, i);
    double const ahead = std::copysign(1.0, step) * arrival;
    bool const turns_on = ahead > tolerance && ahead < 45;
    bool const swung_back = turn(i - 2, i - 1) * step < 0 && std::abs(arrival) < 3 * tolerance;
    if (turns_on || swung_back) continue;
    scans.back().end = i;
    scans.push_back({i, all.end});
  }
  return scans;
}

std::vector<ProjectionRange> cut_half_turns(ScanInfo const& scan, ProjectionRange all,
                                            Settings const& settings,
                                            std::optional<int> step_views) {
  std::vector<int> const frames = scan.frames_of(FrameType::kProjection);
  JumpingAngles jumps;
  for (int i = all.first; i < std::min(all.end, all.first + kViewsToJudge); ++i) {
    jumps.add(i, scan.frames[frames[i]].angle_deg);
  }
  WindowSpec const spec =
      window_spec(settings, jumps.jumping() ? std::optional(scan.format.columns) : std::nullopt);
  if (!step_views) return spans_of(scan, frames, all, spec, frames.size());
  std::vector<ProjectionRange> windows;
  for (std::int64_t first = all.first; first < all.end; first += *step_views) {
    auto const span = spans_of(scan, frames, {static_cast<int>(first), all.end}, spec, 1);
    // The end of a scan completes a span that lacks a tenth, which would here add nothing new.
    if (span.empty() || (!windows.empty() && span.front().end == all.end &&
                         span.front().count() < windows.back().count())) {
      break;
    }
    windows.push_back(span.front());
  }
  return windows;
}

std::vector<ViewRun> runs_of(ScanInfo const& scan, std::vector<int> const& chosen,
                             std::span<ProjectionRange const> ranges) {
  std::vector<int> const all = scan.frames_of(FrameType::kProjection);
  std::vector<ViewRun> runs;
  for (std::size_t i = 0; i < ranges.size(); ++i) {
    auto const first = std::ranges::lower_bound(chosen, all.at(ranges[i].first));
    auto const end = std::ranges::upper_bound(chosen, all.at(ranges[i].end - 1));
    if (first == end) continue;
    runs.push_back({i, static_cast<std::size_t>(first - chosen.begin()),
                    static_cast<std::size_t>(end - first), ranges[i].first});
  }
  if (runs.empty())
    fail(ErrorCode::kFailedPrecondition, "no half-turn has a view that can be used");
  return runs;
}

std::vector<int> references_of(ScanInfo const& scan, int last_frame) {
  std::vector<int> const projections = scan.frames_of(FrameType::kProjection);
  std::vector<int> chosen;
  for (FrameType const type : {FrameType::kDark, FrameType::kFlat}) {
    auto const series = series_of(scan, type);
    bool const retaken = std::ranges::any_of(series, [&](std::vector<int> const& one) {
      return one.front() > projections.front() && one.front() < projections.back();
    });
    auto const later = std::ranges::find_if(
        series, [&](std::vector<int> const& one) { return one.front() > last_frame; });
    std::vector<int> const own =
        retaken ? *(later == series.begin() ? later : later - 1) : scan.frames_of(type);
    chosen.insert(chosen.end(), own.begin(), own.end());
  }
  std::ranges::sort(chosen);
  return chosen;
}

}  // namespace halfturn
