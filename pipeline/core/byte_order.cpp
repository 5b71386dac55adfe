#include "pipeline/core/byte_order.h"

#include <array>
#include <cstring>

namespace halfturn {
namespace {

template <std::size_t Size>
void copy_swapped_as(std::byte const* from, std::size_t count, std::byte* to) {
  for (std::size_t i = 0; i < count * Size; i += Size) {
    std::array<std::byte, Size> element;
    std::memcpy(element.data(), from + i, Size);
    for (std::size_t j = 0; j < Size; ++j) to[i + j] = element[Size - 1 - j];
  }
}

}  // namespace

void copy_swapped(std::byte const* from, std::size_t count, std::size_t size, std::byte* to) {
  if (size == 2) {
    copy_swapped_as<2>(from, count, to);
  } else if (size == 4) {
    copy_swapped_as<4>(from, count, to);
  } else if (size == 8) {
    copy_swapped_as<8>(from, count, to);
  } else {
    std::memmove(to, from, count * size);
  }
}

}  // namespace halfturn
