#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <random>
#include <vector>

#include "pipeline/sim/camera.h"
#include "pipeline/sim/sample.h"
#include "pipeline/stream/frame/frame_feed.h"

namespace halfturn {

/// The first four are each projection's chance of that fate, and add up to at most 1.
struct Faults {
  double drop = 0;
  double duplicate = 0;
  double reorder = 0;    ///< It comes after the next projection that is sent.
  double malformed = 0;  ///< It is sent damaged, so its number goes missing too.
  /// The beam is off for the last half-turn of every this many. 0: never.
  int beam_loss_every = 0;
  /// After every this many half-turns the beam's intensity changes, and flats are retaken. 0:
  /// never.
  int new_flats_every = 0;
};

/// The defaults are one faultless half-turn of tiny frames.
struct SimulatorOptions {
  DetectorGeometry detector;
  CameraOptions camera;
  int darks = 10;
  int flats = 10;
  double start_angle_deg = 0;
  double angle_step_deg = 1;        ///< Negative turns the other way.
  std::uint64_t projections = 180;  ///< 0: without end.
  std::int64_t scan = 1;
  Faults faults;
  /// Computes the first turn's frames in advance and sends them over and over, which costs nothing.
  /// Noise then repeats and the sample stands still. A turn must be a whole number of steps.
  bool precompute = false;
  std::uint64_t seed = 1;
  /// For a vector geometry: projections take these in turn, and carry them instead of an angle.
  std::vector<RigVectors> vectors;
  /// For a helix, in rows. Projections carry their heights, which begin at 0.
  double rise_per_turn = 0;
  double first_row = 0;  ///< How many rows beyond its middle the sample is first seen.
  Vec3 stage_mm;         ///< How far a stage has moved the sample, in its own frame.
};

/// What has been done on purpose, for comparing with a receiver's counts.
struct FaultCounts {
  std::uint64_t dropped = 0;
  std::uint64_t duplicated = 0;
  std::uint64_t reordered = 0;
  std::uint64_t malformed = 0;
};

/// One scan by a simulated detector: a start, darks, flats, projections and an end. Each type
/// counts its frames from 0. The same options give the same frames.
class Simulator : public FrameFeed {
 public:
  /// Throws `kInvalidArgument`, naming the option.
  Simulator(std::shared_ptr<Sample const> sample, SimulatorOptions const& options);

  FrameFormat format() const override;
  std::optional<std::uint64_t> planned_frames() const override;
  std::optional<FeedItem> next() override;

  FaultCounts const& fault_counts() const { return fault_counts_; }

 private:
  void queue_references(FrameType type, int count);
  void queue_projection();
  void queue_with_faults(Frame frame);
  double height_at(std::uint64_t number) const;
  Exposure exposure_at(std::uint64_t number) const;
  std::shared_ptr<std::byte const> render(std::uint64_t number, double beam) const;

  std::shared_ptr<Sample const> sample_;
  SimulatorOptions options_;
  Camera camera_;
  std::mt19937_64 random_;
  std::vector<std::shared_ptr<std::byte const>> turn_;  ///< Empty unless precomputed.
  std::deque<FeedItem> ready_;
  std::optional<Frame> held_back_;
  std::uint64_t next_projection_ = 0;
  std::uint64_t references_ = 0;
  std::int64_t flat_series_ = 0;
  double beam_ = 1;
  bool ended_ = false;
  FaultCounts fault_counts_;
};

}  // namespace halfturn
