#include "pipeline/stream/wire/payload.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "pipeline/core/byte_order.h"
#include "pipeline/core/half.h"
#include "pipeline/stream/frame/host_pixels.h"

namespace halfturn {
namespace {

using enum WireType;

std::size_t element_bytes(WireType type) {
  constexpr std::array<std::size_t, kWireTypeNames.size()> kSizes{1, 2, 4, 2, 4, 8,
                                                                  1, 2, 4, 8, 8, 1};
  return kSizes.at(static_cast<std::size_t>(type));
}

std::size_t plain_bytes(WireType type, std::size_t pixels) {
  return type == kMono12p ? (3 * pixels + 1) / 2 : pixels * element_bytes(type);
}

DType frame_type(WireType type, bool markers) {
  if (type == kUint8 && !markers) return DType::kUint8;
  if (type == kUint8 || type == kUint16 || type == kMono12p) return DType::kUint16;
  return type == kUint32 ? DType::kUint32 : DType::kFloat32;
}

template <class From>
void to_floats(std::byte const* from, std::size_t count, bool markers, std::byte* to) {
  using Limits = std::numeric_limits<From>;
  constexpr From kMarker = Limits::is_signed ? Limits::lowest() : Limits::max();
  convert_each<From>(from, count, to, [markers](From value) {
    return markers && value == kMarker ? std::numeric_limits<float>::quiet_NaN()
                                       : static_cast<float>(value);
  });
}

void unpack_mono12p(std::byte const* from, std::size_t count, std::byte* to) {
  for (std::size_t i = 0; i < count; ++i) {
    std::uint16_t bits = 0;
    std::memcpy(&bits, from + 3 * i / 2, sizeof bits);
    bits = (i % 2 == 0 ? bits : bits >> 4) & 0xFFF;
    std::memcpy(to + i * sizeof bits, &bits, sizeof bits);
  }
}

void widen(WireType type, bool markers, std::byte const* from, std::size_t count, std::byte* to) {
  if (type == kUint8) {
    convert_each<std::uint8_t>(from, count, to, [](std::uint8_t value) -> std::uint16_t {
      return value == 0xFF ? 0xFFFF : value;
    });
  }
  if (type == kFloat16)
    convert_each<Half>(from, count, to, [](Half value) { return to_float(value); });
  if (type == kMono12p) unpack_mono12p(from, count, to);
  if (type == kUint64) to_floats<std::uint64_t>(from, count, markers, to);
  if (type == kInt8) to_floats<std::int8_t>(from, count, markers, to);
  if (type == kInt16) to_floats<std::int16_t>(from, count, markers, to);
  if (type == kInt32) to_floats<std::int32_t>(from, count, markers, to);
  if (type == kInt64) to_floats<std::int64_t>(from, count, markers, to);
  if (type == kFloat64) to_floats<double>(from, count, markers, to);
}

}  // namespace

FrameFormat Payload::format(std::uint64_t rows, std::uint64_t columns, std::uint64_t number) const {
  DType const dtype = frame_type(type, markers);
  if (rows == 0 || columns == 0) {
    reject(DiscardReason::kMalformed, "frame {} has the shape {} x {}", number, rows, columns);
  }
  if (rows > kMaxFrameEdge || columns > kMaxFrameEdge ||
      rows * columns * std::max(size_of(dtype), element_bytes(type)) > kMaxFrameBytes) {
    reject(
        DiscardReason::kTooLarge,
        "frame {} has the shape {} x {}, but may have at most {} pixels a side and {} bytes in all",
        number, rows, columns, kMaxFrameEdge, kMaxFrameBytes);
  }
  std::size_t const plain = plain_bytes(type, rows * columns);
  if (!could_hold(compression, bytes.size(), plain)) {
    reject(DiscardReason::kWrongSize, "frame {} has {} bytes of pixels, but {} x {} {} takes {}",
           number, bytes.size(), rows, columns, kWireTypeNames.at(static_cast<std::size_t>(type)),
           plain);
  }
  return {static_cast<int>(rows), static_cast<int>(columns), dtype};
}

void Payload::unpack(FrameFormat const& format, std::byte* pixels) const {
  std::size_t const count = static_cast<std::size_t>(format.rows) * format.columns;
  std::size_t const size = element_bytes(type);
  std::size_t const length = plain_bytes(type, count);
  bool const stays = static_cast<int>(type) == static_cast<int>(format.dtype);
  bool const compressed = compression != Compression::kNone;

  std::shared_ptr<std::byte> scratch;
  if (!stays && (compressed || big_endian)) scratch = allocate_pixels(length);
  std::byte* const room = stays ? pixels : scratch.get();
  std::byte const* plain = bytes.data();
  if (compressed || (stays && !big_endian)) {
    decompress(compression, bytes, size, {room, length});
    plain = room;
  }
  if (big_endian) {
    copy_swapped(plain, length / size, size, room);
    plain = room;
  }
  if (!stays) widen(type, markers, plain, count, pixels);

  if (!mask || mask->rows != format.rows || mask->columns != format.columns) return;
  std::size_t const pixel = size_of(format.dtype);
  for (std::size_t const index : mask->indices) std::memset(pixels + index * pixel, 0xFF, pixel);
}

}  // namespace halfturn
