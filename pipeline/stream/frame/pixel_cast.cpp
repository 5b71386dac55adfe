#include "pipeline/stream/frame/pixel_cast.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "pipeline/core/byte_order.h"
#include "pipeline/core/raw_type.h"

namespace halfturn {
namespace {

template <class To>
To nearest(double value) {
  if constexpr (std::numeric_limits<To>::is_integer) {
    constexpr double kHighest = std::numeric_limits<To>::max();
    value = std::isnan(value) ? kHighest : std::clamp(value + 0.5, 0.0, kHighest);
  }
  return static_cast<To>(value);
}

}  // namespace

void cast_pixels(std::byte const* from, DType from_type, std::size_t count, std::byte* to,
                 DType to_type) {
  with_raw_type(from_type, [&]<class From>(From) {
    with_raw_type(to_type, [&]<class To>(To) {
      convert_each<From>(from, count, to, [](From value) { return nearest<To>(value); });
    });
  });
}

}  // namespace halfturn
