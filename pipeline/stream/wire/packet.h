#pragma once

#include <array>
#include <bit>
// The serialisation of RECAST3D's TomoPackets: a descriptor, and then fields without padding.

#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>

#include "pipeline/stream/wire/message.h"

namespace halfturn {

enum class Packet : std::int32_t {
  kMakeScene = 0x101,
  kKillScene = 0x102,
  kSliceData = 0x201,
  kVolumeData = 0x203,
  kSetSlice = 0x205,
  kRemoveSlice = 0x206,
  kGroupRequestSlices = 0x207,
  kGeometrySpecification = 0x301,
  kScanSettings = 0x302,
  kParallelBeamGeometry = 0x303,
  kParallelVecGeometry = 0x304,
  kConeBeamGeometry = 0x305,
  kConeVecGeometry = 0x306,
  kProjection = 0x309,
};

/// Throws `BadMessage` where the packet ends too soon.
class PacketReader {
 public:
  explicit PacketReader(Part packet) : rest_(packet) {}

  template <class T>
  T read() {
    std::array<std::byte, sizeof(T)> bytes{};
    std::memcpy(bytes.data(), take(bytes.size()).data(), bytes.size());
    return std::bit_cast<T>(bytes);
  }

  /// A count, and that many floats.
  Part read_floats() { return take(std::size_t{read<std::uint32_t>()} * sizeof(float)); }

 private:
  Part take(std::size_t bytes) {
    if (bytes > rest_.size()) {
      reject(DiscardReason::kWrongSize, "a TomoPacket ends {} bytes before its field does",
             bytes - rest_.size());
    }
    Part const taken = rest_.first(bytes);
    rest_ = rest_.subspan(bytes);
    return taken;
  }

  Part rest_;
};

class PacketWriter {
 public:
  /// Fields are `std::int32_t`, `float` or `bool`.
  template <class... Fields>
  explicit PacketWriter(Packet descriptor, Fields... fields) {
    write(descriptor, fields...);
  }

  template <class... Fields>
  PacketWriter& write(Fields... fields) {
    (out_.append(reinterpret_cast<char const*>(&fields), sizeof fields), ...);
    return *this;
  }

  PacketWriter& write_text(std::string_view text) {
    out_.append(text).push_back('\0');
    return *this;
  }

  PacketWriter& write_floats(std::span<float const> values) {
    write(static_cast<std::int32_t>(values.size())).out_ += as_text(std::as_bytes(values));
    return *this;
  }

  std::string finish() { return std::move(out_); }

 private:
  std::string out_;
};

}  // namespace halfturn
