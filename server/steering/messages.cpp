#include "server/steering/messages.h"

#include <google/protobuf/util/json_util.h>

#include <algorithm>

#include "pipeline/core/error.h"
#include "server/rpc/convert.h"
#include "server/rpc/like.h"

namespace halfturn::server {
namespace {

std::optional<double> if_present(bool present, double value) {
  return present ? std::optional(value) : std::nullopt;
}

template <class Message>
std::optional<Capture> capture_of(Message const& message) {
  if (!message.has_capture()) return std::nullopt;
  v1::Capture const& capture = message.capture();
  return Capture{if_present(capture.has_before(), capture.before()),
                 if_present(capture.has_after(), capture.after())};
}

template <class Names, class Enum>
std::string name_in(Names const& names, Enum value) {
  return std::string(names.at(static_cast<std::size_t>(value)));
}

std::string bytes_of(std::vector<float> const& values) {
  return {reinterpret_cast<char const*>(values.data()), values.size() * sizeof(float)};
}

v1::Vector vector_of(Vec3 value) {
  v1::Vector message;
  message.set_x(value.x);
  message.set_y(value.y);
  message.set_z(value.z);
  return message;
}

v1::Limit limit_of(Limit const& limit) {
  v1::Limit message;
  message.set_statistic(static_cast<v1::Statistic>(static_cast<int>(limit.statistic) + 1));
  if (limit.above) {
    message.set_above(limit.value);
  } else {
    message.set_below(limit.value);
  }
  return message;
}

v1::Monitor monitor_of(MonitorSpec const& spec) {
  v1::Monitor message;
  message.set_name(spec.name);
  if (auto const* box = std::get_if<Box>(&spec.region)) {
    *message.mutable_box() = to_proto(*box);
  } else if (auto const* cylinder = std::get_if<Cylinder>(&spec.region)) {
    v1::Cylinder& out = *message.mutable_cylinder();
    out.set_row(cylinder->row);
    out.set_column(cylinder->column);
    out.set_radius(cylinder->radius);
    out.set_first_slice(cylinder->first_slice);
    out.set_slices(cylinder->slices);
  } else if (auto const* slice = std::get_if<OneSlice>(&spec.region)) {
    message.set_slice(slice->index);
  }
  message.set_binning(spec.binning);
  message.set_baseline(spec.pinned ? v1::BASELINE_PINNED : v1::BASELINE_PREVIOUS);
  if (spec.threshold) message.set_threshold(*spec.threshold);
  message.set_min_size(spec.min_size);
  message.set_sign(static_cast<v1::Sign>(spec.sign));
  if (spec.hysteresis) message.set_hysteresis(*spec.hysteresis);
  message.set_hold_off(spec.hold_off_s);
  if (spec.level) message.set_level(*spec.level);
  for (Limit const& limit : spec.limits) *message.add_limits() = limit_of(limit);
  message.set_motion(spec.motion == Motion::kReport ? v1::MOTION_REPORT : v1::MOTION_FOLLOW);
  message.set_limits_only(spec.limits_only);
  if (spec.capture) {
    v1::Capture& capture = *message.mutable_capture();
    if (spec.capture->before_s) capture.set_before(*spec.capture->before_s);
    if (spec.capture->after_s) capture.set_after(*spec.capture->after_s);
  }
  return message;
}

v1::Region region_of(ChangedRegion const& region) {
  v1::Region message;
  *message.mutable_box() = to_proto(region.box);
  *message.mutable_centroid() = to_proto(region.centroid);
  message.set_size(region.size);
  message.set_change(region.change);
  message.set_significance(region.significance);
  *message.mutable_centroid_px() = vector_of(region.centroid_px);
  *message.mutable_stage_move_px() = vector_of(region.stage_move_px);
  if (region.pixel_mm > 0) {
    *message.mutable_centroid_mm() = vector_of(region.pixel_mm * region.centroid_px);
    *message.mutable_stage_move_mm() = vector_of(region.pixel_mm * region.stage_move_px);
  }
  message.set_magnification(region.magnification);
  return message;
}

v1::Pictures pictures_of(Pictures const& pictures) {
  v1::Pictures message;
  *message.mutable_plane() = to_proto(pictures.plane);
  std::vector<float> difference(pictures.after.size());
  std::ranges::transform(pictures.after, pictures.before, difference.begin(), std::minus());
  message.set_before(bytes_of(pictures.before));
  message.set_after(bytes_of(pictures.after));
  message.set_difference(bytes_of(difference));
  return message;
}

}  // namespace

MonitorSpec from_proto(v1::Monitor const& monitor) {
  require(v1::Baseline_IsValid(monitor.baseline()), "baseline has an unknown value");
  require(v1::Sign_IsValid(monitor.sign()), "sign has an unknown value");
  require(v1::Motion_IsValid(monitor.motion()), "motion has an unknown value");
  MonitorSpec spec{
      .name = monitor.name(),
      .binning = monitor.binning(),
      .pinned = monitor.baseline() == v1::BASELINE_PINNED,
      .threshold = if_present(monitor.has_threshold(), monitor.threshold()),
      .min_size = monitor.min_size(),
      .sign = static_cast<Sign>(monitor.sign()),
      .hysteresis = if_present(monitor.has_hysteresis(), monitor.hysteresis()),
      .hold_off_s = monitor.hold_off(),
      .level = if_present(monitor.has_level(), monitor.level()),
      .motion = monitor.motion() == v1::MOTION_REPORT ? Motion::kReport : Motion::kFollow,
      .limits_only = monitor.limits_only()};
  if (monitor.has_box()) spec.region = from_proto(monitor.box(), "box");
  if (monitor.region_case() == v1::Monitor::kSlice) spec.region = OneSlice{monitor.slice()};
  if (monitor.has_cylinder()) {
    v1::Cylinder const& in = monitor.cylinder();
    spec.region = Cylinder{in.row(), in.column(), in.radius(), in.first_slice(), in.slices()};
  }
  for (v1::Limit const& limit : monitor.limits()) {
    require(v1::Statistic_IsValid(limit.statistic()) &&
                limit.statistic() != v1::STATISTIC_UNSPECIFIED &&
                limit.bound_case() != v1::Limit::BOUND_NOT_SET,
            "limits: each needs a statistic, and above or below");
    bool const above = limit.bound_case() == v1::Limit::kAbove;
    spec.limits.push_back({static_cast<Statistic>(limit.statistic() - 1), above,
                           above ? limit.above() : limit.below()});
  }
  spec.capture = capture_of(monitor);
  return spec;
}

PublishedValue from_proto(v1::PublishValueRequest const& request) {
  return {.name = request.name(),
          .value = request.value(),
          .units = request.units(),
          .like = from_proto(request.like(), "like"),
          .above = if_present(request.has_above(), request.above()),
          .below = if_present(request.has_below(), request.below()),
          .capture = capture_of(request)};
}

Event from_proto(v1::RaiseEventRequest const& request) {
  return user_event(request.name(), request.message(), from_proto(request.like(), "like"),
                    capture_of(request));
}

v1::MonitorStatus to_proto(MonitorStatus const& status) {
  v1::MonitorStatus message;
  *message.mutable_monitor() = monitor_of(status.spec);
  message.set_state(name_in(kMonitorStateNames, status.state));
  message.set_error(status.error);
  message.set_comparisons(status.comparisons);
  message.set_skipped(status.skipped);
  message.set_events(status.events);
  if (status.latest) *message.mutable_latest() = to_proto(*status.latest);
  if (status.spec.origin) *message.mutable_origin() = origin_message(*status.spec.origin);
  return message;
}

v1::Sample to_proto(SeriesSample const& sample) {
  v1::Sample message;
  message.set_monitor(sample.monitor);
  message.set_scan(sample.scan);
  message.set_first_frame(sample.first_frame);
  message.set_last_frame(sample.last_frame);
  *message.mutable_time() = to_proto(sample.time);
  message.set_mean(sample.mean);
  message.set_spread(sample.spread);
  if (sample.fraction_below) message.set_fraction_below(*sample.fraction_below);
  message.set_units(sample.unit);
  if (sample.shift_px) {
    *message.mutable_shift_px() = vector_of(*sample.shift_px);
    message.set_shift(length(*sample.shift_px));
  }
  if (sample.strain) message.set_strain(*sample.strain);
  if (sample.value) message.set_value(*sample.value);
  if (sample.half_turn) message.set_half_turn(*sample.half_turn);
  return message;
}

v1::Recording to_proto(RecordingStatus const& status) {
  v1::Recording message;
  message.set_name(status.name);
  message.set_state(name_in(kRecordingStateNames, status.state));
  message.set_error(status.error);
  for (std::string const& path : status.paths) message.add_paths(path);
  message.set_frames(status.frames);
  message.set_bytes(status.bytes);
  message.set_dropped_frames(status.dropped_frames);
  *message.mutable_trigger_time() = to_proto(status.trigger);
  message.set_before(status.before_s);
  message.set_event(status.event);
  return message;
}

v1::Event to_proto(Event const& event) {
  v1::Event message;
  message.set_kind(name_in(kEventKindNames, event.kind));
  message.set_monitor(event.monitor);
  message.set_message(event.message);
  for (ChangedRegion const& region : event.regions) *message.add_regions() = region_of(region);
  if (!event.regions.empty()) *message.mutable_centroid() = message.regions(0).centroid();
  if (event.pictures) *message.mutable_pictures() = pictures_of(*event.pictures);
  if (event.before) *message.mutable_before() = to_proto(*event.before);
  if (event.after) {
    *message.mutable_after() = to_proto(*event.after);
    message.set_units(std::string(event.after->unit));
  }
  message.set_cause(std::string(event.cause));
  if (event.limit) *message.mutable_limit() = limit_of(*event.limit);
  if (event.sample) *message.mutable_sample() = to_proto(*event.sample);
  message.set_count(event.count);
  if (auto const& jump = event.jump) {
    *message.mutable_shift_px() = vector_of(jump->shift_px);
    if (jump->pixel_mm > 0)
      *message.mutable_shift_mm() = vector_of(jump->pixel_mm * jump->shift_px);
  }
  return message;
}

std::string json_of(google::protobuf::Message const& message, std::string_view what) {
  google::protobuf::util::JsonPrintOptions options;
  options.preserve_proto_field_names = true;
  std::string json;
  if (!google::protobuf::util::MessageToJsonString(message, &json, options).ok()) {
    fail(ErrorCode::kIo, "{} cannot be put into JSON", what);
  }
  return json;
}

}  // namespace halfturn::server
