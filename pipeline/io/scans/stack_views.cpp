#include "pipeline/io/scans/stack_views.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <limits>

#include "pipeline/core/raw_type.h"

namespace halfturn {
namespace {

/// Stacks are quickest to read in their own type, which is `T`.
template <class T>
void read_scaled(FrameStack const& stack, StackRange const& range, std::vector<float> const& gains,
                 std::vector<float> const& dark_image, float* to) {
  std::size_t const columns = stack.info.format.columns;
  std::size_t const band = range.rows * columns;
  std::vector<T> stored(band * range.frames);
  stack.read(range, stack.info.format.dtype, reinterpret_cast<std::byte*>(stored.data()));
  float const* const dark = dark_image.data() + range.first_row * columns;
  for (int frame = 0; frame < range.frames; ++frame, to += band) {
    float const gain = gains[range.first_frame + frame];
    T const* const from = &stored[frame * band];
    for (std::size_t i = 0; i < band; ++i) {
      to[i] = dark[i] + gain * (static_cast<float>(from[i]) - dark[i]);
      if constexpr (std::is_same_v<T, std::uint32_t>) {
        // That is how counting detectors mark their gaps.
        if (from[i] == UINT32_MAX) to[i] = std::numeric_limits<float>::quiet_NaN();
      }
    }
  }
}

}  // namespace

Stack make_transposed_stack(Stack const& stack) {
  StackInfo info = stack->info;
  std::swap(info.format.rows, info.format.columns);
  info.block_rows = info.format.rows;
  auto read = [stack, format = info.format](StackRange const& range, DType dtype,
                                            std::byte* pixels) {
    std::size_t const size = size_of(dtype);
    std::size_t const rows = format.rows;
    std::vector<std::byte> whole(rows * format.columns * size);
    for (int frame = 0; frame < range.frames; ++frame) {
      stack->read({range.first_frame + frame, 1, 0, format.columns}, dtype, whole.data());
      for (int row = range.first_row; row < range.first_row + range.rows; ++row) {
        for (int column = 0; column < format.columns; ++column, pixels += size) {
          std::memcpy(pixels, &whole[(column * rows + row) * size], size);
        }
      }
    }
  };
  return make_stack(info, std::move(read), stack->written);
}

Stack make_spread_stack(Stack const& stack, std::vector<int> const& places, int frames) {
  StackInfo info = stack->info;
  info.frames = frames;
  std::vector<int> sources(frames, -1);
  std::vector<bool> written(frames);
  for (int i = 0; i < std::ssize(places); ++i) {
    sources.at(places[i]) = i;
    written[places[i]] = stack->written[i];
  }
  // Neighbours that are written are neighbours in the stack too.
  auto read = [stack, sources](StackRange range, DType dtype, std::byte* pixels) {
    range.first_frame = sources[range.first_frame];
    stack->read(range, dtype, pixels);
  };
  return make_stack(info, std::move(read), std::move(written));
}

Stack make_unsigned_stack(Stack const& stack) {
  StackInfo info = stack->info;
  info.format.dtype = DType::kUint16;
  info.is_int16 = false;
  auto read = [stack](StackRange const& range, DType dtype, std::byte* pixels) {
    std::vector<float> values(std::size_t{1} * range.frames * range.rows *
                              stack->info.format.columns);
    stack->read(range, DType::kFloat32, reinterpret_cast<std::byte*>(values.data()));
    auto const count = [](float value) {
      return static_cast<std::uint16_t>(static_cast<int>(value));
    };
    if (dtype == DType::kFloat32) {
      std::ranges::transform(values, reinterpret_cast<float*>(pixels), count);
    } else {
      std::ranges::transform(values, reinterpret_cast<std::uint16_t*>(pixels), count);
    }
  };
  return make_stack(info, std::move(read), stack->written);
}

Stack make_scaled_stack(Stack const& stack, std::vector<float> const& gains,
                        std::shared_ptr<std::vector<float> const> const& dark) {
  StackInfo info = stack->info;
  info.format.dtype = DType::kFloat32;
  auto read = [stack, gains, dark](StackRange const& range, DType /*dtype*/, std::byte* pixels) {
    with_raw_type(stack->info.format.dtype, [&]<class T>(T) {
      read_scaled<T>(*stack, range, gains, *dark, reinterpret_cast<float*>(pixels));
    });
  };
  return make_stack(info, std::move(read), stack->written);
}

}  // namespace halfturn
