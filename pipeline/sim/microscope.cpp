#include "pipeline/sim/microscope.h"

#include <cmath>

#include "pipeline/core/error.h"

namespace halfturn {
namespace {

constexpr double kStageTravelMm = 1000;

}  // namespace

Microscope::Microscope(SimulatorOptions const& options)
    : options_(options),
      rock_(options.detector, options.seed),
      random_(options.seed),
      sample_(std::make_shared<Phantom>(rock_.phantom())),
      state_{.pixel_size_um = 1000 * options.detector.pixel_mm, .scan = options.scan} {
  if (options.precompute) {
    fail(ErrorCode::kInvalidArgument, "precomputed frames cannot show a pore draining");
  }
  if (options.detector.geometry.cone || options.detector.geometry.vectors) {
    fail(ErrorCode::kInvalidArgument, "the porous phantom's zoom lens needs geometry parallel");
  }
  begin_scan(state_);
  format_ = scan_->format();
}

void Microscope::begin_scan(MicroscopeState const& state) {
  SimulatorOptions options = options_;
  options.detector.pixel_mm /= state.pose.magnification;
  options.scan = scan_number_ = state.scan;
  options.seed += static_cast<std::uint64_t>(state.scan - options_.scan);
  options.stage_mm = state.pose.stage_mm;
  scan_.emplace(sample_, options);
  next_drain_half_turns_ = kUnbounded;
  if (state.pose.magnification == 1) plan_drain(0);
}

void Microscope::plan_drain(double now_half_turns) {
  next_drain_half_turns_ = now_half_turns + 4 + static_cast<double>(random_() % 2000) / 1000;
}

std::optional<FeedItem> Microscope::next() {
  if (MicroscopeState const now = state(); now.scan != scan_number_) begin_scan(now);
  std::optional<FeedItem> item = scan_->next();
  Frame const* const frame = item ? std::get_if<Frame>(&*item) : nullptr;
  if (frame == nullptr || frame->header.type != FrameType::kProjection) return item;
  double const half_turns =
      static_cast<double>(frame->header.number) * std::abs(options_.angle_step_deg) / 180;
  if (half_turns >= next_drain_half_turns_) {
    rock_.drain();
    *sample_ = rock_.phantom();
    plan_drain(half_turns);
    std::scoped_lock const lock(mutex_);
    state_.drained = rock_.drained();
  }
  return item;
}

MicroscopeState Microscope::go_to(MicroscopePose const& pose) {
  bool const in_focus = pose.magnification >= 1 && pose.magnification <= kMaxMagnification;
  if (!in_focus) {
    fail(ErrorCode::kInvalidArgument, "magnification must be from 1 to {}, not {}",
         kMaxMagnification, pose.magnification);
  }
  bool const in_reach =
      std::hypot(pose.stage_mm.x, pose.stage_mm.y, pose.stage_mm.z) <= kStageTravelMm;
  if (!in_reach)
    fail(ErrorCode::kInvalidArgument, "the stage travels {} mm at most", kStageTravelMm);
  std::scoped_lock const lock(mutex_);
  state_.pose = pose;
  state_.pixel_size_um = 1000 * options_.detector.pixel_mm / pose.magnification;
  ++state_.scan;
  return state_;
}

MicroscopeState Microscope::state() const {
  std::scoped_lock const lock(mutex_);
  return state_;
}

}  // namespace halfturn
