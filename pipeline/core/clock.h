#pragma once

#include <atomic>
#include <chrono>

namespace halfturn {

using Duration = std::chrono::nanoseconds;
using Instant = std::chrono::steady_clock::time_point;   ///< For timeouts and latencies.
using WallTime = std::chrono::system_clock::time_point;  ///< For users and files.

/// The time by which stages decide that they have waited long enough. Thread-safe.
class Clock {
 public:
  virtual ~Clock() = default;
  virtual Instant now() const { return std::chrono::steady_clock::now(); }
};

/// Stands still until a test moves it.
class FakeClock final : public Clock {
 public:
  Instant now() const override { return Instant(Duration(nanoseconds_.load())); }
  void advance(Duration time) { nanoseconds_ += time.count(); }

 private:
  std::atomic<Duration::rep> nanoseconds_{0};
};

}  // namespace halfturn
