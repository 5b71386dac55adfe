#include "server/rpc/requests.h"

#include "pipeline/settings/table.h"

namespace halfturn::server {
namespace {

Axis axis_of(v1::Axis axis, std::string const& field) {
  switch (axis) {
    case v1::AXIS_X:
      return Axis::kX;
    case v1::AXIS_Y:
      return Axis::kY;
    case v1::AXIS_Z:
      return Axis::kZ;
    default:
      fail(ErrorCode::kInvalidArgument, "{} must be AXIS_X, AXIS_Y or AXIS_Z, not {}", field,
           static_cast<int>(axis));
  }
}

}  // namespace

SliceRequest from_proto(v1::SliceSpec const& spec, std::string const& field) {
  SliceRequest request{.encoding = from_proto(spec.encoding(), field + ".encoding")};
  if (spec.has_plane()) {
    request.plane = from_proto(spec.plane(), field + ".plane");
  } else if (spec.has_axis_plane()) {
    auto const& plane = spec.axis_plane();
    request.plane = AxisPlane{axis_of(plane.axis(), field + ".axis_plane.axis"),
                              plane.has_index() ? std::optional(plane.index()) : std::nullopt};
  }
  return request;
}

VolumeRequest from_proto(v1::VolumeSpec const& spec, std::string const& field) {
  VolumeRequest request{.binning = spec.binning(),
                        .dtype = from_proto(spec.data_type(), field + ".data_type")};
  if (request.dtype && request.dtype != DType::kFloat32 && request.dtype != DType::kFloat16) {
    fail(ErrorCode::kInvalidArgument, "{}.data_type must be FLOAT32 or FLOAT16", field);
  }
  if (spec.has_box()) request.box = from_proto(spec.box(), field + ".box");
  if (!spec.reconstruction_algorithm().empty()) {
    Settings chosen;
    set_setting(chosen, "reconstruction-algorithm", spec.reconstruction_algorithm());
    request.method = chosen.reconstruction_algorithm;
  }
  return request;
}

v1::VolumeHeader to_proto(VolumeInfo const& volume) {
  v1::VolumeHeader header;
  auto& array = *header.mutable_array();
  array.set_data_type(to_proto(volume.dtype));
  array.add_shape(volume.shape.slices);
  array.add_shape(volume.shape.rows);
  array.add_shape(volume.shape.columns);
  array.set_scale(1);
  array.set_units(std::string(volume.provenance.unit));
  *header.mutable_provenance() = to_proto(volume.provenance);
  *header.mutable_box() = to_proto(volume.box);
  header.set_binning(volume.binning);
  return header;
}

v1::Snapshot to_proto(NamedSnapshot const& named) {
  v1::Snapshot message;
  message.set_name(named.name);
  *message.mutable_provenance() = to_proto(named.snapshot->provenance);
  *message.mutable_shape() = to_proto(named.snapshot->resolved.volume.grid.shape);
  return message;
}

}  // namespace halfturn::server
