#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <mutex>
#include <optional>
#include <span>

namespace halfturn::cluster {

/// The parts of rank 0's frames that one other rank has in its own memory, so that uploads to its
/// device need not cross the network. Thread-safe.
class HeldRows {
 public:
  struct Rows {
    std::span<std::byte const> here;   ///< Their place in rank 0's frame, which may be unwritten.
    std::byte const* there = nullptr;  ///< Marked, like a device address.
  };

  void add(Rows const& rows) {
    std::scoped_lock const lock(mutex_);
    by_end_.emplace(std::to_address(rows.here.end()), rows);
  }

  void remove(std::span<std::byte const> here) {
    std::scoped_lock const lock(mutex_);
    by_end_.erase(std::to_address(here.end()));
  }

  /// The part of `data` that is held, if any.
  std::optional<Rows> within(std::span<std::byte const> data) const {
    std::scoped_lock const lock(mutex_);
    auto const found = by_end_.upper_bound(data.data());
    if (found == by_end_.end()) return std::nullopt;
    auto const& [here, there] = found->second;
    std::byte const* const first = std::max(data.data(), here.data());
    std::byte const* const end = std::min(std::to_address(data.end()), found->first);
    if (first >= end) return std::nullopt;
    return Rows{{first, end}, there + (first - here.data())};
  }

 private:
  mutable std::mutex mutex_;
  std::map<std::byte const*, Rows> by_end_;
};

}  // namespace halfturn::cluster
