#include "server/rpc/convert.h"

#include <google/protobuf/util/time_util.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "pipeline/core/error.h"
#include "server/rpc/settings_message.h"

namespace halfturn::server {
namespace {

constexpr std::array kDataTypes{
    std::pair{DType::kUint8, v1::DATA_TYPE_UINT8},
    std::pair{DType::kUint16, v1::DATA_TYPE_UINT16},
    std::pair{DType::kUint32, v1::DATA_TYPE_UINT32},
    std::pair{DType::kFloat16, v1::DATA_TYPE_FLOAT16},
    std::pair{DType::kFloat32, v1::DATA_TYPE_FLOAT32},
};

double finite(double value, std::string const& field) {
  if (!std::isfinite(value)) {
    fail(ErrorCode::kInvalidArgument, "{} must be a finite number, not {}", field, value);
  }
  return value;
}

int at_least(int least, int value, std::string const& field) {
  if (value < least) {
    fail(ErrorCode::kInvalidArgument, "{} must be at least {}, not {}", field, least, value);
  }
  return value;
}

VoxelPoint point_of(v1::VoxelPoint const& point, std::string const& field) {
  return {finite(point.slice(), field + ".slice"), finite(point.row(), field + ".row"),
          finite(point.column(), field + ".column")};
}

/// A step of nothing is a field that was forgotten, unless only one pixel lies that way.
VoxelPoint step_of(v1::VoxelPoint const& step, int pixels, std::string const& field) {
  auto const point = point_of(step, field);
  if (pixels > 1 && point == VoxelPoint{}) {
    fail(ErrorCode::kInvalidArgument, "{} must not be zero", field);
  }
  return point;
}

}  // namespace

google::protobuf::Timestamp to_proto(WallTime time) {
  return google::protobuf::util::TimeUtil::NanosecondsToTimestamp(
      Duration(time.time_since_epoch()).count());
}

v1::DataType to_proto(DType dtype) {
  return std::ranges::find(kDataTypes, dtype, [](auto pair) { return pair.first; })->second;
}

v1::VoxelPoint to_proto(VoxelPoint const& point) {
  v1::VoxelPoint message;
  message.set_slice(point.slice);
  message.set_row(point.row);
  message.set_column(point.column);
  return message;
}

v1::Extent to_proto(Extent3 const& extent) {
  v1::Extent message;
  message.set_slices(extent.slices);
  message.set_rows(extent.rows);
  message.set_columns(extent.columns);
  return message;
}

v1::Box to_proto(Box const& box) {
  v1::Box message;
  message.mutable_first()->set_slice(box.first.slice);
  message.mutable_first()->set_row(box.first.row);
  message.mutable_first()->set_column(box.first.column);
  *message.mutable_shape() = to_proto(box.shape);
  return message;
}

v1::Plane to_proto(Plane const& plane) {
  v1::Plane message;
  *message.mutable_origin() = to_proto(plane.origin);
  *message.mutable_row_step() = to_proto(plane.row_step);
  *message.mutable_column_step() = to_proto(plane.column_step);
  message.set_rows(plane.rows);
  message.set_columns(plane.columns);
  return message;
}

v1::Provenance to_proto(Provenance const& provenance) {
  v1::Provenance message;
  if (provenance.half_turn) message.set_half_turn(*provenance.half_turn);
  message.set_scan(provenance.scan);
  message.set_first_frame(provenance.first_frame);
  message.set_last_frame(provenance.last_frame);
  message.set_views(provenance.views);
  message.set_missing_frames(provenance.missing_frames);
  message.set_first_angle(provenance.first_angle_deg);
  message.set_last_angle(provenance.last_angle_deg);
  message.set_coverage(provenance.coverage);
  if (provenance.revision) {
    message.set_settings_revision(provenance.revision->number);
    *message.mutable_settings() = to_proto(provenance.revision->settings);
    for (auto const& step : provenance.revision->settings.user_steps) message.add_steps(step.name);
  }
  message.set_rotation_axis(provenance.rotation_axis);
  message.set_voxel_size(provenance.voxel_size_um);
  message.set_method(std::string(provenance.method));
  message.set_calibration(provenance.calibration);
  message.set_darks(provenance.darks);
  message.set_flats(provenance.flats);
  *message.mutable_first_frame_time() = to_proto(provenance.first_frame_time);
  *message.mutable_last_frame_time() = to_proto(provenance.last_frame_time);
  *message.mutable_create_time() = to_proto(provenance.made_time);
  message.set_axis_unsettled(provenance.axis_unsettled);
  message.set_references_doubtful(provenance.references_doubtful);
  for (std::string const& doubt : provenance.doubts) message.add_doubts(doubt);
  message.set_views_left_out(provenance.views_left_out);
  if (provenance.first_slice) message.set_first_slice(*provenance.first_slice);
  return message;
}

v1::VolumeStatus to_proto(ResolvedSettings const& resolved) {
  v1::VolumeStatus message;
  *message.mutable_shape() = to_proto(resolved.volume.grid.shape);
  message.set_rotation_axis(resolved.beam.axis_column);
  message.set_units(std::string(resolved.unit));
  message.set_voxel_size(resolved.voxel_size_um);
  message.set_precision(to_proto(resolved.filter.precision));
  message.set_origin_row(resolved.volume.grid.origin.z);
  return message;
}

v1::ArrayHeader array_header(DType dtype, std::initializer_list<int> shape,
                             std::optional<ValueRange> const& range, std::string_view unit) {
  v1::ArrayHeader array;
  array.set_data_type(to_proto(dtype));
  array.mutable_shape()->Add(shape.begin(), shape.end());
  array.set_offset(range ? range->low : 0);
  array.set_scale(range ? scale_of(*range, dtype) : 1);
  array.set_units(std::string(unit));
  return array;
}

v1::ImageHeader image_header(Image const& image) {
  v1::ImageHeader header;
  *header.mutable_array() =
      array_header(image.dtype, {image.rows, image.columns}, image.range, image.provenance.unit);
  *header.mutable_provenance() = to_proto(image.provenance);
  if (image.plane.rows > 0) *header.mutable_plane() = to_proto(image.plane);
  return header;
}

std::optional<DType> from_proto(v1::DataType type, std::string const& field) {
  if (type == v1::DATA_TYPE_UNSPECIFIED) return std::nullopt;
  for (auto const& [dtype, value] : kDataTypes) {
    if (value == type) return dtype;
  }
  fail(ErrorCode::kInvalidArgument, "{} has the unknown value {}", field, static_cast<int>(type));
}

Box from_proto(v1::Box const& box, std::string const& field) {
  return {{at_least(0, box.first().slice(), field + ".first.slice"),
           at_least(0, box.first().row(), field + ".first.row"),
           at_least(0, box.first().column(), field + ".first.column")},
          {at_least(1, box.shape().slices(), field + ".shape.slices"),
           at_least(1, box.shape().rows(), field + ".shape.rows"),
           at_least(1, box.shape().columns(), field + ".shape.columns")}};
}

Plane from_proto(v1::Plane const& plane, std::string const& field) {
  return {point_of(plane.origin(), field + ".origin"),
          step_of(plane.row_step(), plane.rows(), field + ".row_step"),
          step_of(plane.column_step(), plane.columns(), field + ".column_step"),
          at_least(1, plane.rows(), field + ".rows"),
          at_least(1, plane.columns(), field + ".columns")};
}

Encoding from_proto(v1::Encoding const& encoding, std::string const& field) {
  Encoding result{.dtype = from_proto(encoding.data_type(), field + ".data_type")};
  if (result.dtype == DType::kUint16 || result.dtype == DType::kUint32) {
    fail(ErrorCode::kInvalidArgument, "{}.data_type must be FLOAT32, FLOAT16 or UINT8", field);
  }
  if (!encoding.has_range()) return result;
  if (result.dtype != DType::kUint8) {
    fail(ErrorCode::kInvalidArgument, "{0}.range needs {0}.data_type to be UINT8", field);
  }
  result.range = {finite(encoding.range().low(), field + ".range.low"),
                  finite(encoding.range().high(), field + ".range.high")};
  if (result.range->high <= result.range->low) {
    fail(ErrorCode::kInvalidArgument, "{}.range.high ({}) must be above low ({})", field,
         result.range->high, result.range->low);
  }
  return result;
}

Duration from_proto(google::protobuf::Duration const& duration, std::string const& field,
                    Duration least, Duration most) {
  using Seconds = std::chrono::duration<double>;
  Seconds const value(static_cast<double>(duration.seconds()) + duration.nanos() / 1e9);
  if (value < Seconds(least) || value > Seconds(most)) {
    fail(ErrorCode::kInvalidArgument, "{} must be from {} to {} seconds, not {}", field,
         Seconds(least).count(), Seconds(most).count(), value.count());
  }
  return std::chrono::round<Duration>(value);
}

}  // namespace halfturn::server
