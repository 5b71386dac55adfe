#pragma once

#include <condition_variable>
#include <mutex>
#include <stop_token>

#include "pipeline/core/clock.h"

namespace halfturn {

/// Returns after `time` with true, or as soon as `stop` is requested with false.
inline bool sleep_for(Duration time, std::stop_token const& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, time, [] { return false; });
  return !stop.stop_requested();
}

}  // namespace halfturn
