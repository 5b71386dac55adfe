#pragma once

#include <cstring>
#include <ranges>
#include <span>
#include <string>
#include <type_traits>

#include "pipeline/cluster/network.h"
#include "pipeline/core/error.h"
#include "pipeline/core/extent.h"

// All ranks run the same build, so values travel as they lie in memory.

namespace halfturn::cluster {

inline constexpr std::size_t kFieldAlignment = 16;

/// A field that is left unwritten. It must be the last: see `room_in`.
struct Room {
  std::size_t bytes = 0;
};

/// Lays out fields. Without a packet, it only counts their bytes.
class Packer {
 public:
  explicit Packer(std::byte* to = nullptr) : to_(to) {}

  template <class T>
  void add(T const& field) {
    if constexpr (std::ranges::contiguous_range<T>) {
      static_assert(std::is_trivially_copyable_v<std::ranges::range_value_t<T>>);
      auto const bytes = std::as_bytes(std::span(field));
      add(bytes.size());
      append(bytes.data(), bytes.size());
    } else if constexpr (std::is_same_v<T, Room>) {
      add(field.bytes);
      append(nullptr, field.bytes);
    } else {
      static_assert(std::is_trivially_copyable_v<T>);
      append(static_cast<void const*>(&field), sizeof(T));
    }
  }

  std::size_t size() const { return size_; }

 private:
  void append(void const* from, std::size_t bytes) {
    if (to_ != nullptr && from != nullptr) std::memcpy(to_ + size_, from, bytes);
    size_ += round_up(bytes, kFieldAlignment);
  }

  std::byte* to_;
  std::size_t size_ = 0;
};

/// Each field is a trivially copyable value, a contiguous range of them, or a `Room`.
template <class... Fields>
Packet pack(Fields const&... fields) {
  Packer counter;
  (counter.add(fields), ...);
  Packet packet(counter.size());
  Packer packer(packet.data.get());
  (packer.add(fields), ...);
  return packet;
}

/// Where the room of so many bytes, with which a packet ends, begins. It is read as a range.
inline std::byte* room_in(Packet const& packet, std::size_t bytes) {
  return packet.data.get() + packet.size - round_up(bytes, kFieldAlignment);
}

/// A packet that is read field by field, in the order in which it was packed.
class Message {
 public:
  explicit Message(Packet packet) : packet_(std::move(packet)) {}

  /// In place. It lasts as long as the message.
  template <class T>
  T& field() {
    return *reinterpret_cast<T*>(take(sizeof(T)));
  }

  template <class T = std::byte>
  std::span<T> range() {
    std::size_t const bytes = field<std::size_t>();
    return {reinterpret_cast<T*>(take(bytes)), bytes / sizeof(T)};
  }

  std::string text() {
    auto const characters = range<char>();
    return {characters.begin(), characters.end()};
  }

 private:
  std::byte* take(std::size_t bytes) {
    if (bytes > packet_.size - read_) fail(ErrorCode::kUnavailable, "a rank sent a short message");
    return packet_.data.get() + std::exchange(read_, read_ + round_up(bytes, kFieldAlignment));
  }

  Packet packet_;
  std::size_t read_ = 0;
};

}  // namespace halfturn::cluster
