#include "server/rpc/requests.h"

#include "pipeline/core/levels.h"
#include "pipeline/recon/iterative/solver_input.h"
#include "pipeline/settings/table.h"
#include "server/rpc/like.h"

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

/// The settings' own rows check the values.
void read_method(v1::VolumeSpec const& spec, VolumeRequest& request) {
  auto const checked = [](std::string_view name, SettingValue const& value) {
    Settings settings;
    set_setting(settings, name, value);
    return settings;
  };
  if (auto const& name = spec.reconstruction_algorithm(); !name.empty()) {
    request.method = checked("reconstruction-algorithm", name).reconstruction_algorithm;
  }
  if (spec.has_iterations()) {
    request.iterations = checked("iterations", std::int64_t{spec.iterations()}).iterations;
  }
  if (spec.has_non_negative()) request.non_negative = spec.non_negative();
  if (!spec.solver_start().empty()) {
    request.start = checked("solver-start", spec.solver_start()).solver_start;
  }
  if (spec.has_support_radius()) {
    request.support_radius = checked("support-radius", spec.support_radius()).support_radius;
  }
  if (spec.has_regularisation()) {
    request.regularisation = spec.regularisation();
    if (spec.regularisation() != HUGE_VAL) checked("regularisation", spec.regularisation());
  }
  if (spec.has_support()) {
    std::string const& bits = spec.support().bits();
    request.support = std::make_shared<SupportMask const>(
        SupportMask{extent_of(spec.support().shape()), {bits.begin(), bits.end()}});
  }
}

}  // namespace

Extent3 extent_of(v1::Extent const& shape) {
  return {shape.slices(), shape.rows(), shape.columns()};
}

std::vector<VoxelPoint> origins_of(v1::ReconstructPatchesRequest const& request) {
  auto const& numbers = request.origins();
  if (numbers.size() % 3 != 0) {
    fail(ErrorCode::kInvalidArgument, "origins has {} numbers, but needs three for each patch",
         numbers.size());
  }
  std::vector<VoxelPoint> origins;
  for (int i = 0; i < numbers.size(); i += 3) {
    origins.push_back({numbers[i], numbers[i + 1], numbers[i + 2]});
  }
  return origins;
}

v1::PatchesHeader to_proto(PatchBatch const& batch, Patches const& patches) {
  auto const count = static_cast<int>(patches.origins.size());
  auto const [slices, rows, columns] = patches.shape;
  v1::PatchesHeader header;
  *header.mutable_array() = array_header(batch.dtype, {count, slices, rows, columns}, std::nullopt,
                                         batch.provenance.unit);
  *header.mutable_provenance() = to_proto(batch.provenance);
  return header;
}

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
  if (spec.has_value_range()) {
    request.value_range = {spec.value_range().low(), spec.value_range().high()};
  }
  if (request.dtype == DType::kUint32) {
    fail(ErrorCode::kInvalidArgument, "{}.data_type must be FLOAT32, FLOAT16, UINT16 or UINT8",
         field);
  }
  require_volume_type(request.dtype.value_or(DType::kFloat32), request.value_range);
  if (spec.has_box()) request.box = from_proto(spec.box(), field + ".box");
  read_method(spec, request);
  return request;
}

v1::VolumeHeader to_proto(VolumeInfo const& volume) {
  auto const [slices, rows, columns] = volume.shape;
  v1::VolumeHeader header;
  *header.mutable_array() = array_header(volume.dtype, {slices, rows, columns}, volume.value_range,
                                         volume.provenance.unit);
  *header.mutable_provenance() = to_proto(volume.provenance);
  *header.mutable_box() = to_proto(volume.box);
  header.set_binning(volume.binning);
  *header.mutable_placement() = to_proto(volume.grid);
  return header;
}

v1::HalfTurn to_proto(HeldHalfTurn const& held) {
  Provenance const& frames = held.frames;
  v1::HalfTurn message;
  message.set_number(frames.half_turn.value());
  message.set_scan(frames.scan);
  message.set_views(frames.views);
  message.set_first_frame(frames.first_frame);
  message.set_last_frame(frames.last_frame);
  if (frames.views > 0) *message.mutable_last_frame_time() = to_proto(frames.last_frame_time);
  if (held.resolved) *message.mutable_volume() = to_proto(*held.resolved);
  return message;
}

v1::Snapshot to_proto(NamedSnapshot const& named) {
  v1::Snapshot message;
  message.set_name(named.name);
  *message.mutable_provenance() = to_proto(named.snapshot->provenance);
  *message.mutable_shape() = to_proto(named.snapshot->resolved.volume.grid.shape);
  return message;
}

}  // namespace halfturn::server
