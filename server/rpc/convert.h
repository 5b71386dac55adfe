#pragma once

// Between the engine's types and the API's messages. What reads a message validates it, and throws
// `kInvalidArgument` with the path of the field, which begins with `field`.

#include <google/protobuf/duration.pb.h>

#include <optional>
#include <string>

#include "halfturn/v1/common.pb.h"
#include "halfturn/v1/status.pb.h"
#include "pipeline/live/results/job.h"
#include "pipeline/live/results/slice.h"
#include "pipeline/settings/resolve.h"

namespace halfturn::server {

google::protobuf::Timestamp to_proto(WallTime time);
v1::DataType to_proto(DType dtype);
v1::VoxelPoint to_proto(VoxelPoint const& point);
v1::Extent to_proto(Extent3 const& extent);
v1::Box to_proto(Box const& box);
v1::Plane to_proto(Plane const& plane);
v1::Provenance to_proto(Provenance const& provenance);
v1::VolumeStatus to_proto(ResolvedSettings const& resolved);

v1::ArrayHeader array_header(DType dtype, std::initializer_list<int> shape,
                             std::optional<ValueRange> const& range, std::string_view unit);
v1::ImageHeader image_header(Image const& image);

/// Empty for an unspecified type.
std::optional<DType> from_proto(v1::DataType type, std::string const& field);
Box from_proto(v1::Box const& box, std::string const& field);
Plane from_proto(v1::Plane const& plane, std::string const& field);
Encoding from_proto(v1::Encoding const& encoding, std::string const& field);
/// From `least` to `most`.
Duration from_proto(google::protobuf::Duration const& duration, std::string const& field,
                    Duration least, Duration most);

}  // namespace halfturn::server
