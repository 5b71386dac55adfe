#pragma once

#include <span>
#include <string>
#include <string_view>

namespace halfturn {

/// The end of a message about an unknown name: "; did you mean 'NEAREST'?", or nothing where no
/// name is near. Case, and the difference between '-' and '_', do not count.
std::string suggest(std::string_view unknown, std::span<std::string const> names);

}  // namespace halfturn
