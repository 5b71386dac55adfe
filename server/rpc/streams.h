#pragma once

#include <atomic>

namespace halfturn::server {

/// Counts a daemon's streaming calls, each of which holds a thread, and tells them when to end.
class Streams {
 public:
  static constexpr int kLimit = 512;

  /// False at the limit. Otherwise `leave` must follow.
  bool try_enter() {
    if (++open_ <= kLimit) return true;
    leave();
    return false;
  }
  void leave() { --open_; }
  int open() const { return open_; }

  void stop() { stopping_ = true; }
  bool stopping() const { return stopping_; }

 private:
  std::atomic<int> open_ = 0;
  std::atomic<bool> stopping_ = false;
};

}  // namespace halfturn::server
