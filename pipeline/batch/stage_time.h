#pragma once

#include <chrono>
#include <utility>

namespace halfturn {

/// Times steps that follow each other.
class Stopwatch {
 public:
  /// The seconds since the last lap, or since construction.
  double lap() {
    auto const start = std::exchange(start_, std::chrono::steady_clock::now());
    return std::chrono::duration<double>(start_ - start).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// Where the time went. Reading and writing are summed over their threads.
struct FileTimes {
  double setup_s = 0;   ///< Allocation, FFT plans and references.
  double slices_s = 0;  ///< From then until the last slice was written.
  double commit_s = 0;
  double reading_s = 0;
  double writing_s = 0;
  double waiting_for_input_s = 0;
  double waiting_for_output_s = 0;
  double waiting_for_device_s = 0;  ///< For slabs that were due, and that it had yet to finish.
};

}  // namespace halfturn
