#pragma once

#include <string>

#include "halfturn/v1/status.pb.h"

namespace halfturn::server {

/// A few lines for people. Scripts use the message itself.
std::string status_text(v1::Status const& status);

/// The sum over all reasons.
std::uint64_t discarded_frames(v1::FrameCounts const& frames);

}  // namespace halfturn::server
