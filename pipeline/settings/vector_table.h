#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pipeline/geometry/pose.h"

// The text of the setting `vectors`: "none", or "[[12 numbers],[12 numbers],...]".

namespace halfturn {

std::string print_vectors(std::span<RigVectors const> table);

/// Brackets, commas and white space all just part numbers. Throws `kInvalidArgument`.
std::vector<RigVectors> parse_vectors(std::string_view text);

}  // namespace halfturn
