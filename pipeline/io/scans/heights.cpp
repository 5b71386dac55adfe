#include "pipeline/io/scans/heights.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "pipeline/core/words.h"
#include "pipeline/geometry/helix.h"
#include "pipeline/io/scans/quantities.h"

namespace halfturn {
namespace {

constexpr double kWidestJitterRows = 2;

using Heights = std::vector<std::optional<double>>;

/// For each frame of the scan. `values` has one for each frame of the projections' stack, or for
/// each projection.
Heights of_projections(std::vector<double> const& values, ScanContents const& scan) {
  std::vector<int> const projections = scan.info.frames_of(FrameType::kProjection);
  Heights heights(scan.places.size());
  for (std::size_t i = 0; i < projections.size(); ++i) {
    std::size_t const index =
        values.size() == projections.size() ? i : scan.places[projections[i]].index;
    if (index < values.size() && std::isfinite(values[index])) {
      heights[projections[i]] = values[index];
    }
  }
  return heights;
}

struct Travel {
  double range = 0;
  double path = 0;

  explicit Travel(Heights const& heights) {
    std::vector<double> known;
    for (auto const& height : heights) {
      if (height) known.push_back(*height);
    }
    for (std::size_t i = 1; i < known.size(); ++i) path += std::abs(known[i] - known[i - 1]);
    if (!known.empty()) range = std::ranges::max(known) - std::ranges::min(known);
  }

  /// An encoder that only jitters goes to and fro many times.
  bool is_jitter(std::optional<double> rows_a_unit) const {
    return path >= 8 * range && range * rows_a_unit.value_or(0) < kWidestJitterRows;
  }
};

/// Of a scan's translation. Empty where that is not known.
std::optional<double> rows_a_unit(ScanInfo const& scan, double pixel_size_um) {
  std::optional<double> const unit_um = scan.translation.value().unit_um;
  if (!unit_um || pixel_size_um <= 0) return std::nullopt;
  return *unit_um / pixel_size_um;
}

}  // namespace

void read_exchange_heights(hdf5::Id file, ScanContents& scan) {
  Heights const heights = of_projections(hdf5::numbers_at(file, "/exchange/height"), scan);
  for (std::size_t i = 0; i < heights.size(); ++i) scan.info.frames[i].height = heights[i];
}

// NeXus has y upright. Most of the ESRF's files, which do not say so, have z.
void read_nxtomo_heights(hdf5::Id file, std::string const& entry, ScanContents& scan) {
  auto const axes =
      hdf5::text_attribute(hdf5::try_open_group(file, entry).id(), "NeXus_Coordinate_System");
  std::optional<Travel> farthest;
  double farthest_um = 0;
  for (std::string_view const axis : {"y", "z"}) {
    if (axis == "z" && lower_case(axes.value_or("")) == "mcstas") break;
    std::string const path = fmt::format("{}sample/{}_translation", entry, axis);
    hdf5::Handle const dataset = hdf5::try_open_dataset(file, path);
    Heights const heights = of_projections(hdf5::read_numbers(dataset.id()), scan);
    Travel const travel(heights);
    if (travel.range == 0) continue;
    std::optional<double> const unit_um = micrometres_of(dataset.id());
    if (travel.range * unit_um.value_or(1) <= farthest_um) continue;
    farthest = travel;
    farthest_um = travel.range * unit_um.value_or(1);
    scan.info.translation = {path, unit_um};
    double const first = **std::ranges::find_if(heights, [](auto one) { return one.has_value(); });
    for (std::size_t i = 0; i < heights.size(); ++i) {
      scan.info.frames[i].height = heights[i] ? std::optional(*heights[i] - first) : std::nullopt;
    }
  }
  if (!farthest) return;
  std::optional<double> const rows = rows_a_unit(scan.info, scan.info.pixel_size_um.value_or(0));
  if (rows && farthest->range * *rows <= kSameHeight) return;
  std::string_view verdict = "moves during the scan, and gives the projections' heights";
  if (!rows) verdict = "moves during the scan, but the file does not say by how many rows";
  if (farthest->is_jitter(rows)) verdict = "wavers, which is taken as the jitter of its encoder";
  scan.info.notes.push_back(fmt::format("{} {}", scan.info.translation->path, verdict));
}

Heights heights_in_rows(ScanInfo const& scan, std::span<int const> frames, double pixel_size_um) {
  Heights heights;
  heights.reserve(frames.size());
  for (int const frame : frames) heights.push_back(scan.frames[frame].height);
  if (!scan.translation) return heights;
  auto const& [path, unit_um] = *scan.translation;
  std::optional<double> const rows = rows_a_unit(scan, pixel_size_um);
  if (Travel(heights).is_jitter(rows)) return Heights(frames.size());
  if (!rows) {
    fail(ErrorCode::kFailedPrecondition,
         "{} moves during the scan, but {}. Give {}--rise-per-turn ROWS for a helix, or "
         "--rise-per-turn 0 if the sample keeps its height",
         path, unit_um ? "the pixel size is not known" : "has no units of length",
         unit_um ? "--pixel-size, or " : "");
  }
  for (auto& height : heights) {
    if (height) *height *= *rows;
  }
  return heights;
}

}  // namespace halfturn
