#pragma once

#include "pipeline/backend/backend.h"
#include "pipeline/preprocess/filter_spec.h"

namespace halfturn {

/// Titarenko's method on a running mean, so that each frame is corrected as it comes. A part of
/// `ViewFilter`.
class RunningStripes {
 public:
  /// Waits for `queue`.
  RunningStripes(Backend& backend, Queue& queue, FilterSpec const& spec);

  static std::size_t device_bytes(FilterSpec const& spec);

  void forget() { seen_ = 0; }

  /// Enqueues learning from frames of attenuation, `[frame][row][column]`, and correcting them.
  void apply(float* attenuation, Extent3 shape);

 private:
  Queue& queue_;
  int memory_;
  int reach_;
  int seen_ = 0;   ///< Frames in the mean, up to `memory_`.
  int stale_ = 0;  ///< Frames since the stripes were taken from it.
  Buffer planes_;  ///< The mean, the stripes and the taps.
};

}  // namespace halfturn
