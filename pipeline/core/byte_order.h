#pragma once

#include <bit>
#include <cstddef>
#include <cstring>

namespace halfturn {

static_assert(std::endian::native == std::endian::little, "formats assume a little-endian host");

/// Copies `count` elements of 1, 2, 4 or 8 bytes, and reverses the bytes of each. The arrays may be
/// the same, and may have any alignment.
void copy_swapped(std::byte const* from, std::size_t count, std::size_t size, std::byte* to);

/// Stores `convert(element)` for each of `count` elements. The arrays may have any alignment.
template <class From, class Convert>
void convert_each(std::byte const* from, std::size_t count, std::byte* to, Convert const& convert) {
  for (std::size_t i = 0; i < count; ++i) {
    From element;
    std::memcpy(&element, from + i * sizeof element, sizeof element);
    auto const result = convert(element);
    std::memcpy(to + i * sizeof result, &result, sizeof result);
  }
}

}  // namespace halfturn
