#pragma once

#include <memory>

#include "pipeline/wire/codec.h"

namespace halfturn {

/// PSI's array-1.0 with our optional keys and our start and end messages, as docs/frames.md has it.
std::unique_ptr<Decoder> make_array10_decoder();
std::unique_ptr<Encoder> make_array10_encoder();

inline constexpr std::string_view kArrayHtype = "array-1.0";
inline constexpr std::string_view kStartHtype = "halfturn-start-1.0";
inline constexpr std::string_view kEndHtype = "halfturn-end-1.0";

/// The values of `frame_type`, indexed by type.
inline constexpr std::array<std::string_view, 3> kWireFrameTypes{"projection", "flat", "dark"};

}  // namespace halfturn
