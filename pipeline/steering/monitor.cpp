#include "pipeline/steering/monitor.h"

#include <algorithm>
#include <cmath>

#include "pipeline/core/error.h"
#include "pipeline/settings/settings.h"

namespace halfturn {
namespace {

constexpr int kMaxCoordinate = 1 << 24;
constexpr std::size_t kMaxLimits = 16;

bool within(double value, double least) { return value >= least && value <= kMaxCoordinate; }

void validate_region(MonitorRegion const& region) {
  if (auto const* box = std::get_if<Box>(&region)) {
    require(
        within(box->first.slice, 0) && within(box->first.row, 0) && within(box->first.column, 0),
        "box: its first voxel must be from 0 to 16777216 along each axis");
    require(
        within(box->shape.slices, 1) && within(box->shape.rows, 1) && within(box->shape.columns, 1),
        "box: it must be from 1 to 16777216 voxels long along each axis");
  } else if (auto const* cylinder = std::get_if<Cylinder>(&region)) {
    require(within(cylinder->row, 0) && within(cylinder->column, 0) &&
                within(cylinder->first_slice, 0) && within(cylinder->slices, 0),
            "cylinder: its row, column and slices must be from 0 to 16777216");
    require(within(cylinder->radius, 1), "cylinder: its radius must be from 1 to 16777216");
  } else if (auto const* slice = std::get_if<OneSlice>(&region)) {
    require(within(slice->index, 0), "slice must be from 0 to 16777216");
  }
}

}  // namespace

void validate_name(std::string_view name, std::size_t max_length) {
  auto const allowed = [](char c) {
    return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '-' ||
           c == '_' || c == '.';
  };
  if (name.empty() || name.size() > max_length || name.front() == '.' ||
      !std::ranges::all_of(name, allowed)) {
    fail(ErrorCode::kInvalidArgument,
         "name must be 1 to {} letters, digits, '-', '_' or '.', and not begin with '.'",
         max_length);
  }
}

void validate_seconds(double seconds, std::string_view field) {
  constexpr double kYear = 365 * 24 * 3600;
  if (seconds >= 0 && seconds <= kYear) return;
  fail(ErrorCode::kInvalidArgument, "{} must be from 0 to {:.0f} seconds, not {}", field, kYear,
       seconds);
}

bool MonitorSpec::limits_motion() const {
  return std::ranges::any_of(limits, [](Limit const& limit) {
    return limit.statistic == Statistic::kShift || limit.statistic == Statistic::kStrain;
  });
}

void validate(MonitorSpec const& spec) {
  validate_name(spec.name, kMaxNameLength);
  validate_region(spec.region);
  require(spec.binning >= 0 && spec.binning <= kMaxBinning, "binning must be from 0 to 4");
  require(within(spec.threshold.value_or(3), 3), "threshold must be from 3 to 16777216");
  require(spec.min_size >= 0 && std::isfinite(spec.min_size), "min_size must be 0 or more");
  require(!spec.hysteresis || (*spec.hysteresis > 0 && *spec.hysteresis <= 1),
          "hysteresis must be above 0 and at most 1");
  validate_seconds(spec.hold_off_s, "hold_off");
  require(std::isfinite(spec.level.value_or(0)), "level must be finite");
  require(spec.limits.size() <= kMaxLimits, "limits: a monitor can have at most 16");
  for (Limit const& limit : spec.limits) {
    require(std::isfinite(limit.value), "limits: a bound must be finite");
    require(limit.statistic != Statistic::kValue,
            "limits: a published value takes its limits as it is published");
    require(limit.statistic != Statistic::kFractionBelow || spec.level.has_value(),
            "limits: fraction_below needs a level");
  }
  require(spec.motion != Motion::kReport || !spec.limits_motion(),
          "limits: shift and strain are measured only where motion is followed");
  require(length(spec.origin.value_or(Vec3{})) <= kMaxCoordinate,
          "origin must be within 16777216 voxels");
  if (spec.capture) validate(*spec.capture);
}

void validate(Capture const& capture) {
  validate_seconds(capture.before_s.value_or(0), "capture.before");
  validate_seconds(capture.after_s.value_or(0), "capture.after");
}

}  // namespace halfturn
