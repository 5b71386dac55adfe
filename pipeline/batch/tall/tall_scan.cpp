#include "pipeline/batch/tall/tall_scan.h"

#include <algorithm>

#include "pipeline/batch/file_geometry.h"
#include "pipeline/io/scans/heights.h"
#include "pipeline/live/window/angles.h"
#include "pipeline/settings/tall.h"

namespace halfturn {
namespace {

/// Since the first of `frames`. Angles that never turn back are not wrapped.
std::vector<double> turned_deg(ScanInfo const& scan, std::span<int const> frames) {
  auto const angle = [&](int frame) { return scan.frames[frame].angle_deg; };
  bool const plain = std::ranges::is_sorted(frames, std::less{}, angle) ||
                     std::ranges::is_sorted(frames, std::greater{}, angle);
  std::vector<double> turned(frames.size());
  double step = 0;
  for (std::size_t i = 1; i < frames.size(); ++i) {
    StoredFrame const& before = scan.frames[frames[i - 1]];
    StoredFrame const& frame = scan.frames[frames[i]];
    // A recording's numbers show how far the stage turned while frames were lost.
    double const numbers = frame.number && before.number ? static_cast<double>(*frame.number) -
                                                               static_cast<double>(*before.number)
                                                         : 1;
    double const turn = turn_between(before.angle_deg, frame.angle_deg,
                                     numbers == 1 ? 0 : step * numbers, std::abs(step) + 1);
    if (numbers == 1) step = turn;
    turned[i] = plain ? frame.angle_deg - angle(frames.front()) : turned[i - 1] + turn;
  }
  // A recording's first frame may have come late.
  auto const first =
      std::ranges::min_element(frames, {}, [&](int frame) { return scan.frames[frame].number; });
  double const start = turned[first - frames.begin()];
  for (double& one : turned) one -= start;
  return turned;
}

/// Empty where nothing gives a height.
std::vector<StagePlace> places_of(ScanInfo const& scan, ProjectionRange range,
                                  Settings const& settings) {
  std::vector<int> const all = scan.frames_of(FrameType::kProjection);
  auto const frames = std::span(all).subspan(range.first, range.count());
  auto const heights = settings.rise_per_turn
                           ? std::vector<std::optional<double>>(frames.size())
                           : heights_in_rows(scan, frames, settings.pixel_size_um);
  if (!settings.rise_per_turn &&
      std::ranges::none_of(heights, [](auto const& one) { return one.has_value(); })) {
    return {};
  }
  std::vector<double> const turned = turned_deg(scan, all);
  std::vector<StagePlace> places;
  places.reserve(frames.size());
  for (int i = 0; i < range.count(); ++i) places.push_back({turned[range.first + i], heights[i]});
  return places;
}

}  // namespace

bool is_tall(ScanInfo const& scan, ProjectionRange range, Settings const& settings) {
  return is_tall(settings, places_of(scan, range, settings));
}

std::vector<HelixView> tall_views(ScanInfo const& scan, FileJob const& job) {
  ProjectionRange const range = projection_range(scan, job);
  std::vector<StagePlace> const places = places_of(scan, range, job.settings);
  if (!is_tall(job.settings, places)) return {};
  require_tall_geometry(job.settings);
  require_tall_method(job.settings.reconstruction_algorithm);
  std::vector<HelixView> views = helix_views(job.settings, places);
  std::vector<int> const all = scan.frames_of(FrameType::kProjection);
  std::vector<int> const chosen = chosen_projections(scan, job);
  for (int i = 0; i < range.count(); ++i) {
    views[i].used = std::ranges::binary_search(chosen, all[range.first + i]);
  }
  return views;
}

std::optional<TallScan> tall_scan(ScanInfo const& scan, FileJob const& job) {
  std::vector<HelixView> const views = tall_views(scan, job);
  if (views.empty()) return std::nullopt;
  ResolvedSettings const resolved = resolve(job.settings, scan.format, DType::kFloat32);
  TallScan tall{survey_helix(views, resolved.filter.sampling, resolved.weighting.whole_turn)};
  for (HelixView const& view : views) {
    if (view.used) tall.heights.push_back(view.height);
  }
  return tall;
}

}  // namespace halfturn
