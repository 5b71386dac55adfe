#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <mutex>
#include <optional>
#include <utility>

#include "pipeline/core/clock.h"

namespace halfturn {

/// Joins threads. It holds at most `capacity` items, and a sender never waits: the oldest item
/// makes room. With a capacity of 1 it is a newest-wins mailbox.
template <class T>
class Channel {
 public:
  explicit Channel(std::size_t capacity) : capacity_(capacity) {}

  /// Returns the item that was lost, if any: the oldest, or this one once the channel is closed.
  std::optional<T> push(T item) {
    std::optional<T> lost;
    {
      std::scoped_lock const lock(mutex_);
      if (closed_) return item;
      if (items_.size() == capacity_) lost = take();
      items_.push_back(std::move(item));
    }
    changed_.notify_one();
    return lost;
  }

  /// Empty after `timeout`, and at once where the channel is closed and drained.
  std::optional<T> pop(Duration timeout) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, timeout, [&] { return closed_ || !items_.empty(); });
    if (items_.empty()) return std::nullopt;
    return take();
  }

  /// Wakes all receivers. What is already inside can still be taken.
  void close() {
    {
      std::scoped_lock const lock(mutex_);
      closed_ = true;
    }
    changed_.notify_all();
  }

  std::size_t size() const {
    std::scoped_lock const lock(mutex_);
    return items_.size();
  }

  bool closed() const {
    std::scoped_lock const lock(mutex_);
    return closed_;
  }

 private:
  T take() {
    T item = std::move(items_.front());
    items_.pop_front();
    return item;
  }

  std::size_t capacity_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<T> items_;
  bool closed_ = false;
};

}  // namespace halfturn
