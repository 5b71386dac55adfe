#pragma once

#include <bit>
#include <cstddef>

namespace halfturn {

static_assert(std::endian::native == std::endian::little, "formats assume a little-endian host");

/// Copies `count` elements of 1, 2, 4 or 8 bytes, and reverses the bytes of each. The arrays may be
/// the same, and may have any alignment.
void copy_swapped(std::byte const* from, std::size_t count, std::size_t size, std::byte* to);

}  // namespace halfturn
