#include "pipeline/core/dtype.h"

#include <array>

namespace halfturn {
namespace {

constexpr std::array<std::string_view, 5> kNames{"uint8", "uint16", "uint32", "float16", "float32"};

}  // namespace

std::string_view name_of(DType type) { return kNames.at(static_cast<std::size_t>(type)); }

std::optional<DType> parse_dtype(std::string_view name) {
  for (std::size_t i = 0; i < kNames.size(); ++i) {
    if (kNames[i] == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

}  // namespace halfturn
