#include "pipeline/live/history/history_feed.h"

#include <algorithm>

#include "pipeline/cluster/link/meeting.h"

namespace halfturn {
namespace {

using Flats = HalfTurn::Flats;

/// Notes the flats to either side of each frame, whether or not `flat-linear` is on yet. Returns
/// whether that changes any.
bool interpolate(FrameSet& set, References const& references) {
  bool changed = false;
  for (HeldFrame& frame : set.frames) {
    References::Around around = references.calibrations_around(frame.number);
    if (!around.later || around.later == frame.pixels.flats.later) continue;
    frame.pixels.flats = std::move(around);
    changed = true;
  }
  return changed;
}

}  // namespace

HistoryFeed::HistoryFeed(History& history, cluster::Meeting const& ranks)
    : history_(history), ranks_(ranks), claimed_time_(ranks.decide(WallTime::clock::now())) {}

void HistoryFeed::begin_scan() {
  ++scan_count_;
  begins_scan_ = true;
  last_projection_ = 0;
  outgoing_ = {};
}

void HistoryFeed::note_projection(std::uint64_t number,
                                  std::shared_ptr<Revision const> const& revision) {
  last_projection_ = std::max(last_projection_, number);
  if (revision_ != revision) revision_ = revision;
}

void HistoryFeed::note_references(FrameSet outgoing) {
  outgoing_ = std::move(outgoing);
  outgoing_until_ = last_projection_;
}

/// Whether its flats are this scan's own.
bool HistoryFeed::claim(FrameSet const& set) {
  if (!set.calibrations) return false;
  if (set.calibration.flat_time > claimed_time_) {
    claimed_time_ = *set.calibration.flat_time;
    claimed_by_ = scan_count_;
  }
  return claimed_by_ == scan_count_;
}

void HistoryFeed::add(FrameSet frames, bool implied_angles, std::size_t most_frames) {
  if (!frames.frames.empty() && frames.frames.back().number <= outgoing_until_ &&
      frames.calibrations != outgoing_.calibrations && claim(outgoing_)) {
    for (HeldFrame& frame : frames.frames) frame.pixels.filtered.reset();
    outgoing_.frames = std::move(frames.frames);
    outgoing_.missing = frames.missing;
    frames = outgoing_;
    outgoing_.frames.clear();
  } else {
    outgoing_ = {};
  }
  bool const own = claim(frames);
  frames.half_turn = end_++;
  history_.add({.frames = std::move(frames),
                .revision = revision_,
                .scan_count = scan_count_,
                .begins_scan = std::exchange(begins_scan_, false),
                .implied_angles = implied_angles,
                .flats = own ? Flats::kOwn : Flats::kBorrowed},
               most_frames);
}

void HistoryFeed::follow(References const& references, FrameFormat const& format, Series series) {
  std::pair const news{references.status().number, series};
  if (!references.usable() || std::exchange(followed_, news) == news) return;
  history_.revise([&](HalfTurn& half_turn) {
    FrameSet& set = half_turn.frames;
    if (set.frames.empty() || set.layout->format != format) {
      if (half_turn.flats == Flats::kComing) half_turn.flats = Flats::kOwn;
      return false;
    }
    bool const blends = half_turn.scan_count == scan_count_ && interpolate(set, references);
    return adopt(half_turn, references, series) || blends;
  });
  // The ranks' histories may reach back differently far.
  std::tie(claimed_time_, claimed_by_) = ranks_.decide(std::tuple(claimed_time_, claimed_by_));
}

bool HistoryFeed::adopt(HalfTurn& half_turn, References const& references, Series series) {
  FrameSet& set = half_turn.frames;
  CalibrationStatus const& status = references.status();
  if (half_turn.flats == Flats::kOwn) return false;
  if (half_turn.flats == Flats::kBorrowed && set.calibrations &&
      (half_turn.scan_count != scan_count_ || status.flat_time == set.calibration.flat_time)) {
    return false;
  }
  half_turn.flats = series == Series::kComing ? Flats::kComing : Flats::kFollowed;
  if (series == Series::kEnded) half_turn.flats = Flats::kOwn;
  if (half_turn.scan_count == scan_count_ && status.flat_time > claimed_time_) {
    claimed_time_ = *status.flat_time;
    claimed_by_ = scan_count_;
  }
  if (set.calibration.number == status.number) return false;
  set.take_references(references);
  return true;
}

}  // namespace halfturn
