#include "server/rpc/result_file.h"

#include <fmt/format.h>
#include <google/protobuf/util/time_util.h>

#include <cmath>

#include "pipeline/core/error.h"
#include "pipeline/settings/attributes.h"
#include "pipeline/settings/table.h"
#include "server/rpc/convert.h"
#include "server/rpc/settings_message.h"

namespace halfturn::server {
namespace {

/// Attributes have no unsigned type, so a number beyond the signed range becomes text.
AttributeValue count(std::uint64_t number) {
  if (number > INT64_MAX) return std::to_string(number);
  return static_cast<std::int64_t>(number);
}

/// `spacing` is the distance between the result's voxels, in units of `voxel_size`. 0: not one
/// size.
VolumeDescription describe(v1::ArrayHeader const& array, v1::Provenance const& provenance,
                           Extent3 shape, double spacing, std::int64_t skipped_slices = 0) {
  using google::protobuf::util::TimeUtil;
  VolumeOrigin origin{
      .units = array.units(),
      .rotation_axis = provenance.rotation_axis(),
      .voxel_size_um = provenance.voxel_size() * spacing,
      .method = provenance.method(),
      .views = provenance.views(),
      .first_angle_deg = provenance.first_angle(),
      .last_angle_deg = provenance.last_angle(),
      .coverage = provenance.coverage(),
      .darks = provenance.darks(),
      .flats = provenance.flats(),
      .more =
          {
              {"scan", std::int64_t{provenance.scan()}},
              {"first_frame", count(provenance.first_frame())},
              {"last_frame", count(provenance.last_frame())},
              {"missing_frames", count(provenance.missing_frames())},
              {"calibration", count(provenance.calibration())},
              {"first_frame_time", TimeUtil::ToString(provenance.first_frame_time())},
              {"last_frame_time", TimeUtil::ToString(provenance.last_frame_time())},
              {"settings_revision", count(provenance.settings_revision())},
          },
      .settings = from_proto(provenance.settings()),
      .live = true};
  if (provenance.has_half_turn()) {
    origin.more.emplace_back("half_turn", count(provenance.half_turn()));
  }
  if (provenance.has_first_slice()) {
    origin.more.emplace_back(
        "first_slice", provenance.first_slice() + skipped_slices * (1 << origin.settings.binning));
  }
  if (provenance.views_left_out() > 0) {
    origin.more.emplace_back("views_left_out", std::int64_t{provenance.views_left_out()});
  }
  if (!provenance.doubts().empty()) {
    origin.more.emplace_back("doubts", fmt::format("{}", fmt::join(provenance.doubts(), "; ")));
  }
  if (!provenance.steps().empty()) {
    origin.more.emplace_back(kStepsKey, fmt::format("{}", fmt::join(provenance.steps(), "; ")));
  }
  DType const dtype = from_proto(array.data_type(), "data_type").value_or(DType::kFloat32);
  ValueRange const range{array.offset(), array.offset() + array.scale() * highest_level(dtype)};
  return describe_volume(shape, dtype, is_levels(dtype) ? std::optional(range) : std::nullopt,
                         origin);
}

double length(v1::VoxelPoint const& step) {
  return std::hypot(step.slice(), step.row(), step.column());
}

template <class Point>
std::string listed(Point const& point) {
  return fmt::format("{},{},{}", point.slice(), point.row(), point.column());
}

}  // namespace

VolumeDescription describe_file(v1::VolumeHeader const& header, OutputCompression compression) {
  auto const& shape = header.array().shape();
  auto description = describe(header.array(), header.provenance(), {shape[0], shape[1], shape[2]},
                              1, header.box().first().slice());
  description.compression = compression;
  description.attributes.emplace_back("first_voxel", listed(header.box().first()));
  description.attributes.emplace_back("preview_binning", std::int64_t{header.binning()});
  return description;
}

VolumeDescription describe_file(v1::ImageHeader const& header) {
  auto const& plane = header.plane();
  double const spacing = length(plane.column_step());
  bool const square = std::abs(length(plane.row_step()) - spacing) <= 1e-3 * spacing;
  auto description = describe(header.array(), header.provenance(),
                              {1, plane.rows(), plane.columns()}, square ? spacing : 0);
  description.attributes.emplace_back("origin", listed(plane.origin()));
  description.attributes.emplace_back("row_step", listed(plane.row_step()));
  description.attributes.emplace_back("column_step", listed(plane.column_step()));
  return description;
}

OutputCompression compression_named(std::string const& name) {
  if (name.empty() || name == "none") return OutputCompression::kNone;
  if (name == "zstd") return OutputCompression::kZstd;
  fail(ErrorCode::kInvalidArgument, "compression must be none or zstd, not '{:.80}'", name);
}

}  // namespace halfturn::server
