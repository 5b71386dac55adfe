#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <random>
#include <string>

#include "pipeline/sim/porous.h"
#include "pipeline/sim/simulator.h"

namespace halfturn {

struct MicroscopePose {
  Vec3 stage_mm;  ///< How far the sample has been moved, in its own frame.
  double magnification = 1;
};

struct MicroscopeState {
  MicroscopePose pose;
  double pixel_size_um = 0;
  std::int64_t scan = 0;  ///< The first that is taken in this pose.
  /// The truth, to check a controller by: the last pore that drained, with the stage at zero.
  std::optional<Pore> drained;
};

/// A simulated instrument with a stage and a lens that can be commanded, looking at porous rock.
/// While its magnification is 1, a pore drains every 4 to 6 half-turns, at any moment of a turn.
class Microscope : public FrameFeed {
 public:
  static constexpr double kMaxMagnification = 50;

  /// Throws as `Simulator` does. Each scan has the planned number of projections.
  explicit Microscope(SimulatorOptions const& options);

  FrameFormat format() const override { return format_; }
  std::optional<std::uint64_t> planned_frames() const override { return std::nullopt; }
  std::optional<FeedItem> next() override;

  // Any thread may call what follows.

  /// Breaks off the scan, and begins another with darks and flats. Throws `kInvalidArgument`.
  MicroscopeState go_to(MicroscopePose const& pose);
  MicroscopeState state() const;

  /// The same in JSON, as docs/steering.md describes it. A refusal is an answer too.
  std::string answer(std::string const& request);

 private:
  void begin_scan(MicroscopeState const& state);
  void plan_drain(double now_half_turns);

  SimulatorOptions options_;
  FrameFormat format_;
  PorousRock rock_;
  std::mt19937_64 random_;
  /// Changes only between frames, on the thread that takes them.
  std::shared_ptr<Phantom> sample_;
  std::optional<Simulator> scan_;
  std::int64_t scan_number_ = 0;
  double next_drain_half_turns_ = kUnbounded;

  mutable std::mutex mutex_;
  MicroscopeState state_;
};

}  // namespace halfturn
