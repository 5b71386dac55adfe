#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace halfturn::fuzz {

/// Each target defines this: small valid inputs, from which the others are made.
std::vector<std::string> seeds();

/// And this. It returns whether the input was accepted, as every seed must be. It must not crash,
/// hang or throw, whatever the input.
bool check(std::string_view input);

/// Fails the run unless a property holds.
inline void require(bool holds, char const* property) {
  if (!holds) throw std::logic_error(property);
}

}  // namespace halfturn::fuzz
