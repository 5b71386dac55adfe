#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "pipeline/stream/frame/frame.h"
#include "pipeline/stream/wire/compression.h"

namespace halfturn {

/// The types in which pixels are sent. The first five are `DType`'s.
enum class WireType {
  kUint8,
  kUint16,
  kUint32,
  kFloat16,
  kFloat32,
  kUint64,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kFloat64,
  kMono12p,  ///< Two pixels in three bytes, the lowest bits first.
};

inline constexpr std::array<std::string_view, 12> kWireTypeNames{
    "uint8", "uint16", "uint32", "float16", "float32", "uint64",
    "int8",  "int16",  "int32",  "int64",   "float64", "mono12p"};

/// Pixels that the detector knows to be bad, and does not mark by itself.
struct SenderMask {
  int rows = 0;
  int columns = 0;
  std::vector<std::uint32_t> indices;
};

/// Pixels that still lie in their message.
struct Payload {
  Part bytes;
  WireType type = WireType::kUint16;
  Compression compression = Compression::kNone;
  bool big_endian = false;
  /// The sender marks invalid pixels in every type: by all bits set, or the lowest signed value.
  bool markers = false;
  std::shared_ptr<SenderMask const> mask;

  /// The frame that they make. Signed, 64-bit and float16 pixels become float32, and 12-bit ones
  /// uint16, as do 8-bit ones with markers. Throws `BadMessage` for sizes over the limits, or bytes
  /// that cannot be these pixels. `number` is for its message.
  FrameFormat format(std::uint64_t rows, std::uint64_t columns, std::uint64_t number) const;

  /// Writes the frame in the host's order. Where its type stays, this is the pixels' only copy.
  /// Throws `BadMessage` for damaged compressed data.
  void unpack(FrameFormat const& format, std::byte* pixels) const;
};

}  // namespace halfturn
