#pragma once

#include "halfturn/v1/reconstruction.pb.h"
#include "pipeline/io/volume_writer.h"

namespace halfturn::server {

/// What a file says about a result: the same, whether the daemon or a client writes it.
VolumeDescription describe_file(v1::VolumeHeader const& header,
                                OutputCompression compression = OutputCompression::kNone);
VolumeDescription describe_file(v1::ImageHeader const& header);

/// As a request names it. Throws `kInvalidArgument`.
OutputCompression compression_named(std::string const& name);

}  // namespace halfturn::server
