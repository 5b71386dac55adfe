#include "pipeline/io/scans/frame_series.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "pipeline/core/error.h"
#include "pipeline/io/tables/angle_unit.h"
#include "pipeline/io/tables/text_table.h"

namespace halfturn {
namespace {

constexpr double kNoAngle = std::numeric_limits<double>::quiet_NaN();

/// A list often repeats its first and last angle for the darks and flats. Gives where the
/// projections begin in it, if only one choice leaves their number.
std::optional<std::size_t> start_within_repeats(std::vector<double> const& angles,
                                                std::size_t projections) {
  if (angles.size() <= projections) return std::nullopt;
  // An encoder's readings jitter, by far less than a step.
  double const jitter =
      0.05 * std::abs(angles.back() - angles.front()) / static_cast<double>(projections);
  auto const run = [&](auto const& first, auto const& last) -> std::size_t {
    return std::find_if(first, last,
                        [&](double angle) { return !(std::abs(angle - *first) <= jitter); }) -
           first;
  };
  std::size_t const head = std::max<std::size_t>(run(angles.begin(), angles.end()), 1);
  std::size_t const tail = std::max<std::size_t>(run(angles.rbegin(), angles.rend()), 1);
  std::vector<std::size_t> starts;
  // A run may or may not include a projection. A lone value is one.
  for (std::size_t before = head - 1; before <= (head > 1 ? head : 0); ++before) {
    for (std::size_t after = tail - 1; after <= (tail > 1 ? tail : 0); ++after) {
      if (before + projections + after == angles.size()) starts.push_back(before);
    }
  }
  if (starts.size() != 1 || head == angles.size()) return std::nullopt;
  return starts.front();
}

/// One of `stored` for each of `projections`, which are places in `stack`.
std::vector<double> match_angles(StoredAngles const& stored, FrameStack const& stack,
                                 std::vector<int> const& projections,
                                 std::vector<std::string>& notes) {
  std::vector<double> const& values = stored.values;
  if (values.size() == projections.size()) return values;
  std::vector<double> angles;
  if (std::ssize(values) == stack.info.frames) {
    for (int const frame : projections) angles.push_back(values[frame]);
    return angles;
  }
  auto const written = [&](int frame) { return stack.written[frame]; };
  if (std::ranges::count_if(projections, written) == std::ssize(values)) {
    auto next = values.begin();
    for (int const frame : projections) angles.push_back(written(frame) ? *next++ : kNoAngle);
    return angles;
  }
  if (auto const start = start_within_repeats(values, projections.size())) {
    notes.push_back(fmt::format(
        "{} has {} angles for {} projections: using numbers {} to {}, and taking the "
        "repeats at its ends as those of darks and flats",
        stored.source, values.size(), projections.size(), *start + 1, *start + projections.size()));
    angles.resize(projections.size());
    std::copy_n(&values[*start], angles.size(), angles.begin());
    return angles;
  }
  fail(ErrorCode::kInvalidArgument,
       "{} has {} angles for {} frames, so which frame has which is unknown; give --angle-table, "
       "or --angle-step to space the projections evenly",
       stored.source, values.size(), stack.info.frames);
}

std::vector<double> find_angles_deg(FrameStack const& stack, std::vector<int> const& projections,
                                    AngleFinder const& find_angles, ScanOptions const& options,
                                    ScanInfo& info) {
  std::vector<std::string>& notes = info.notes;
  std::size_t const count = projections.size();
  double const steps = std::max(static_cast<double>(count) - 1, 1.0);
  if (count == 0) return {};
  if (options.angle_step_deg) return even_angles(0, *options.angle_step_deg, count);
  if (auto const& range = options.angle_range_deg) {
    return even_angles(range->front(), (range->back() - range->front()) / steps, count);
  }
  if (std::string const& table = options.angle_table; !table.empty()) {
    if (options.angle_unit.empty()) info.angle_trust = AngleTrust::kUnitGuessed;
    return match_angles({read_angle_table(table, notes, options.angle_unit), "", table}, stack,
                        projections, notes);
  }
  std::optional<StoredAngles> const stored = find_angles();
  std::vector<double> angles =
      stored ? match_angles(*stored, stack, projections, notes) : std::vector<double>{};
  // A writer that lacks the angles stores one value for all.
  bool const all_alike = count > 1 && std::ranges::all_of(angles, [&](double angle) {
                           return angle == angles.front();
                         });
  if (!stored || all_alike) {
    notes.push_back(
        fmt::format("{}: guessing 0 to 180 degrees with both ends included, a step of {:.6g}; give "
                    "--angle-step, --angle-range or --angle-table if that is wrong",
                    stored ? stored->source + " gives every projection the same angle"
                           : "the file has no angles",
                    180 / steps));
    info.angle_trust = AngleTrust::kMissing;
    return even_angles(0, 180 / steps, count);
  }
  for (double& angle : angles) angle += stored->offset;
  if (options.angle_unit.empty() && is_unit_in_doubt(angles, stored->unit)) {
    info.angle_trust = AngleTrust::kUnitGuessed;
  }
  return angles_in_degrees(std::move(angles),
                           options.angle_unit.empty() ? stored->unit : options.angle_unit,
                           stored->source, notes);
}

}  // namespace

std::vector<double> even_angles(double first, double step, std::size_t count) {
  std::vector<double> angles(count);
  for (std::size_t i = 0; i < count; ++i) angles[i] = first + static_cast<double>(i) * step;
  return angles;
}

FrameRoles counted_roles(SeriesCounts const& counts, int frames) {
  if (std::min({counts.darks, counts.flats, counts.projections}) < 0 ||
      std::int64_t{counts.darks} + counts.flats + counts.projections > frames) {
    fail(ErrorCode::kInvalidArgument,
         "{} darks, {} flats and {} projections are not among its {} frames; see --frame-counts",
         counts.darks, counts.flats, counts.projections, frames);
  }
  FrameRoles roles(frames, FrameType::kFlat);
  std::fill_n(roles.begin(), counts.darks, FrameType::kDark);
  std::fill_n(roles.begin() + counts.darks + counts.flats, counts.projections,
              FrameType::kProjection);
  return roles;
}

void add_series(Stack const& stack, FrameRoles const& roles, AngleFinder const& find_angles,
                ScanOptions const& options, ScanContents& scan) {
  std::vector<int> projections;
  for (int i = 0; i < std::ssize(roles); ++i) {
    if (roles[i] == FrameType::kProjection) projections.push_back(i);
  }
  std::vector<double> const angles =
      find_angles_deg(*stack, projections, find_angles, options, scan.info);
  auto next = angles.begin();
  for (int i = 0; i < std::ssize(roles); ++i) {
    if (roles[i]) scan.add({*roles[i], roles[i] == FrameType::kProjection ? *next++ : 0}, stack, i);
  }
}

}  // namespace halfturn
