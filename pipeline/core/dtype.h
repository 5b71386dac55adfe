#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace halfturn {

/// The type of an array's elements, in the host's byte order.
enum class DType { kUint8, kUint16, kUint32, kFloat16, kFloat32 };

constexpr std::size_t size_of(DType type) {
  switch (type) {
    case DType::kUint8:
      return 1;
    case DType::kUint16:
    case DType::kFloat16:
      return 2;
    default:
      return 4;
  }
}

/// NumPy's name for the type, such as "uint16".
std::string_view name_of(DType type);
std::optional<DType> parse_dtype(std::string_view name);

}  // namespace halfturn
