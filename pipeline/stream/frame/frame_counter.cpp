#include "pipeline/stream/frame/frame_counter.h"

#include <algorithm>
#include <utility>

namespace halfturn {
namespace {

/// The most numbers that may be lost around a wrap. More is a restart.
constexpr std::uint64_t kLongestWrapGap = 4096;
/// A counter that goes back by more than a socket can reorder, to below this, has restarted.
constexpr std::uint64_t kRestartsBelow = 1024;
constexpr int kOrderlyFrames = 8;
/// In strides: how soon after the last good number the next must lie, for one between to be wild.
constexpr std::uint64_t kNear = 8;

/// The modulus at which a counter goes from `from` on to `to`, or 0.
std::uint64_t wrap_between(std::uint64_t from, std::uint64_t to) {
  for (std::uint64_t const modulus : {std::uint64_t{1} << 16, std::uint64_t{1} << 32}) {
    if (to < from && from < modulus && to + modulus - from <= kLongestWrapGap) return modulus;
  }
  return 0;
}

std::uint64_t advance(std::uint64_t from, std::uint64_t to) {
  std::uint64_t const modulus = wrap_between(from, to);
  return (modulus > 0 || to > from) && wrap_between(to, from) == 0 ? to + modulus - from : 0;
}

/// A restart goes to 0 or 1 from anywhere, while a wrap does so from near the top.
std::uint64_t wrap_to(std::uint64_t number, CounterPace const& pace) {
  if (!pace.last) return 0;
  std::uint64_t const modulus = wrap_between(*pace.last, number);
  bool const restart =
      number <= 1 && advance(*pace.last, number) > std::max<std::uint64_t>(64, kNear * pace.stride);
  return restart ? 0 : modulus;
}

}  // namespace

std::uint64_t CounterPace::move_to(std::uint64_t number) {
  std::uint64_t const moved = last ? advance(*last, number) : 0;
  if (moved > 0 && moved == last_advance && moved <= kLongestWrapGap) stride = moved;
  last_advance = moved;
  last = number;
  return moved;
}

void CounterUnwrapper::restart() {
  std::scoped_lock const lock(mutex_);
  begin_run();
}

void CounterUnwrapper::begin_run() {
  ++run_;
  wraps_ = 0;
  offsets_ = {};
}

/// Darks and flats that count on their own are left as they are.
bool CounterUnwrapper::shares_counter(FrameHeader const& header, SocketState& lane) {
  if (!header.is_reference()) {
    lane.references_share_.reset();
    return true;
  }
  if (!lane.references_share_) {
    std::uint64_t const moved = lane.pace_.last ? advance(*lane.pace_.last, header.number) : 0;
    lane.references_share_ = moved > 0 && moved <= kNear * lane.pace_.stride;
  }
  return *lane.references_share_;
}

/// GigE Vision's counter goes from 65535 to 1. That shows as a wrap that is one longer than usual,
/// in a counter that has never been 0.
std::uint64_t CounterUnwrapper::period(std::uint64_t modulus, std::uint64_t number,
                                       CounterPace const& pace) const {
  bool const one_longer = number > 0 && advance(pace.last.value(), number) == pace.stride + 1;
  return modulus - (skips_zero_.value_or(one_longer) ? 1 : 0);
}

std::uint64_t CounterUnwrapper::unwrap(FrameHeader const& header, SocketState& lane) {
  std::scoped_lock const lock(mutex_);
  std::uint64_t const number = header.number;
  if (header.scan && std::exchange(scan_, header.scan) != header.scan) begin_run();
  if (lane.run_ != run_) {
    lane = {};
    lane.run_ = run_;
    lane.wraps_ = wraps_ - (wraps_ > 0 && wrap_between(number, latest_) > 0 ? 1 : 0);
  }
  if (!shares_counter(header, lane)) return number;

  std::optional<std::uint64_t> const last = lane.pace_.last;
  if (std::uint64_t const modulus = wrap_to(number, lane.pace_)) {
    if (number == 0) skips_zero_ = false;
    if (++lane.wraps_ > wraps_) {
      std::uint64_t const length = period(modulus, number, lane.pace_);
      if (length < modulus) skips_zero_ = true;
      offsets_[lane.wraps_ % offsets_.size()] = offset(wraps_) + length;
      wraps_ = lane.wraps_;
    }
  } else if (last && lane.wraps_ > 0 && wrap_between(number, *last) > 0) {
    return number + offset(lane.wraps_ - 1);  // It is late, from before the wrap.
  } else if (last && lane.wraps_ > 0 && number < kRestartsBelow && *last > 2 * kRestartsBelow) {
    begin_run();
    lane.run_ = run_;
    lane.wraps_ = 0;
  }
  if (number == 0) skips_zero_ = false;
  if (lane.wraps_ == wraps_) latest_ = number;
  lane.pace_.move_to(number);
  return number + offset(lane.wraps_);
}

std::uint64_t CounterUnwrapper::peek(std::uint64_t number, SocketState const& lane) const {
  std::scoped_lock const lock(mutex_);
  if (lane.run_ != run_) return number + offset(wraps_);
  std::uint64_t const modulus = wrap_to(number, lane.pace_);
  if (modulus == 0) return number + offset(lane.wraps_);
  return number + offset(lane.wraps_) + modulus - (skips_zero_.value_or(false) ? 1 : 0);
}

bool WildNumbers::continues(FrameHeader const& header) const {
  return pace_.last && !header.is_reference() && header.scan == scan_;
}

bool WildNumbers::suspects(FrameHeader const& header) const {
  if (orderly_ < kOrderlyFrames || !continues(header)) return false;
  std::uint64_t const last = pace_.last.value();
  std::uint64_t const away = std::max(advance(last, header.number), advance(header.number, last));
  return away > horizon_ * pace_.stride;
}

void WildNumbers::pass(FrameHeader const& header) {
  if (!continues(header) || suspects(header)) forget();
  if (header.is_reference()) return;
  scan_ = header.scan;
  std::optional<std::uint64_t> const last = pace_.last;
  if (last && wrap_between(*last, header.number) > 0) seen_ = {};
  seen_.insert(header.number);
  // A frame that is a little late leaves an orderly stream where it was.
  if (last && orderly_ >= kOrderlyFrames && advance(*last, header.number) == 0) return;
  std::uint64_t const moved = pace_.move_to(header.number);
  bool const little = moved > 0 && moved <= horizon_ * pace_.stride;
  orderly_ = little ? std::min(orderly_ + 1, kOrderlyFrames) : 0;
}

WildNumbers::Finding WildNumbers::judge(FrameHeader const& suspect, FrameHeader const& next) const {
  std::uint64_t const moved = continues(next) ? advance(pace_.last.value(), next.number) : 0;
  if (moved == 0 || moved > kNear * pace_.stride) return Finding::kJump;
  std::uint64_t const number = suspect.number;
  bool const within = number >= seen_.lowest() && number <= seen_.highest();
  if (within && !seen_.contains(number)) return Finding::kLate;
  // Among several missing numbers, only an angle of its own makes the choice harmless.
  if (moved == 2 * pace_.stride || (moved > 2 * pace_.stride && suspect.angle_deg)) {
    return Finding::kMisread;
  }
  return within ? Finding::kRepeat : Finding::kNoPlace;
}

std::uint64_t WildNumbers::expected(FrameHeader const& next) const {
  std::uint64_t const number = pace_.last.value() + pace_.stride;
  std::uint64_t const modulus = wrap_between(pace_.last.value(), next.number);
  return modulus > 0 && number >= modulus ? next.number - std::min(next.number, pace_.stride)
                                          : number;
}

}  // namespace halfturn
