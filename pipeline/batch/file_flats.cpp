#include "pipeline/batch/file_flats.h"

#include <algorithm>
#include <utility>

#include "pipeline/core/error.h"

namespace halfturn {

std::vector<std::vector<int>> series_of(ScanInfo const& scan, FrameType type) {
  std::vector<std::vector<int>> series;
  bool divided = true;
  for (int frame = 0; frame < std::ssize(scan.frames); ++frame) {
    divided = divided || scan.frames[frame].type == FrameType::kProjection;
    if (scan.frames[frame].type != type) continue;
    if (std::exchange(divided, false)) series.emplace_back();
    series.back().push_back(frame);
  }
  return series;
}

FileFlats file_flats(ScanInfo const& scan, bool interpolated) {
  std::vector<int> const all = scan.frames_of(FrameType::kFlat);
  if (!interpolated) return {{all}, {{}}};

  FileFlats flats{.series = series_of(scan, FrameType::kFlat),
                  .by_number = !all.empty() && scan.frames[all.front()].number};
  std::vector<int> const projections = scan.frames_of(FrameType::kProjection);
  auto next = projections.begin();
  std::optional<std::uint64_t> last_before;
  for (std::vector<int> const& series : flats.series) {
    for (; next != projections.end() && *next < series.front(); ++next) {
      last_before = std::max(last_before.value_or(0), flats.place_of(scan, *next));
    }
    flats.places.push_back({last_before});
    if (next != projections.end()) flats.places.back().first_after = flats.place_of(scan, *next);
  }
  if (flats.by_number) flats.places.front().first_after = scan.frames[all.front()].number;
  if (flats.series.size() > 1) return flats;
  if (all.size() < 2 || scan.layout == "NXtomo") {
    fail(ErrorCode::kInvalidArgument,
         "flat-linear needs flats from before and after some projections, but the file's {} are of "
         "one series",
         all.size());
  }
  // Other layouts do not say when flats were taken. By custom, half come before and half after.
  auto const middle = all.begin() + std::ssize(all) / 2;
  return {{{all.begin(), middle}, {middle, all.end()}},
          {{.first_after = projections.front()}, {projections.back()}}};
}

}  // namespace halfturn
