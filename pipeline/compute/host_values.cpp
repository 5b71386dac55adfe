#include "pipeline/compute/host_values.h"

#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include "pipeline/compute/kernels/quantising.h"
#include "pipeline/core/half.h"
#include "pipeline/core/raw_type.h"
#include "pipeline/core/wide.h"

namespace halfturn {
namespace {

template <class T>
void add_as(std::span<float> sums, std::byte const* bytes) {
  auto const* const values = reinterpret_cast<T const*>(bytes);
  call_wide([=] {
    for (std::size_t i = 0; i < sums.size(); ++i) {
      if constexpr (std::is_same_v<T, Half>) {
        sums[i] += to_float(values[i]);
      } else {
        sums[i] += static_cast<float>(values[i]);
      }
    }
  });
}

}  // namespace

void add_values(std::span<float> sums, std::byte const* values, DType dtype) {
  auto const add = [&]<class T>(T) { add_as<T>(sums, values); };
  if (dtype == DType::kFloat16) {
    add(Half{});
  } else {
    with_raw_type(dtype, add);
  }
}

void store_values(std::span<float const> values, DType dtype, std::byte* to) {
  if (dtype == DType::kFloat32) {
    std::memcpy(to, values.data(), values.size_bytes());
    return;
  }
  auto* const halves = reinterpret_cast<Half*>(to);
  call_wide([=] {
    for (std::size_t i = 0; i < values.size(); ++i) halves[i] = to_half(values[i]);
  });
}

void store_levels(std::span<float const> values, DType dtype, ValueRange range, std::byte* to) {
  with_level_type(dtype, [&]<class Level>(Level) {
    call_wide([=] {
      auto const kernel =
          Quantise<Level>::of(values.data(), reinterpret_cast<Level*>(to), {}, range);
      for (std::int64_t i = 0, count = std::ssize(values); i < count; ++i) kernel.store(i);
    });
  });
}

}  // namespace halfturn
