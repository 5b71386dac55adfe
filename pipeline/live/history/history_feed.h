#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "pipeline/live/history/history.h"

namespace halfturn {

/// Ingest's side of the history: it decides which scan, settings and references a half-turn keeps.
///
/// A scan's own flats are those that no other scan has had. One that has none takes those that
/// follow it, and one that has never had any takes the next that come.
class HistoryFeed {
 public:
  /// How far the latest series of references has got.
  enum class Series { kComing, kPaused, kEnded };

  HistoryFeed(History& history, cluster::Meeting const& ranks);

  /// One more than the number of the last that was added.
  std::uint64_t end() const { return end_; }

  void begin_scan();
  void note_projection(std::uint64_t number, std::shared_ptr<Revision const> const& revision);

  /// Before the first reference that follows projections. `outgoing` has those in force, and no
  /// frames. A half-turn that lacks frames completes late, and must still get them.
  void note_references(FrameSet outgoing);

  /// `frames` has the references in force. `most_frames` can be held beside the window.
  void add(FrameSet frames, bool implied_angles, std::size_t most_frames);

  /// Call after each step. It does nothing unless there is news.
  void follow(References const& references, FrameFormat const& format, Series series);

 private:
  bool claim(FrameSet const& set);
  bool adopt(HalfTurn& half_turn, References const& references, Series series);

  History& history_;
  cluster::Meeting const& ranks_;
  std::uint64_t end_ = 0;
  std::uint64_t scan_count_ = 0;
  bool begins_scan_ = true;
  std::shared_ptr<Revision const> revision_;
  std::uint64_t last_projection_ = 0;
  FrameSet outgoing_;
  std::uint64_t outgoing_until_ = 0;  ///< The last projection that was taken with those.
  std::pair<std::uint64_t, Series> followed_{0, Series::kEnded};

  // Flats up to this time belong to this scan or an earlier one, or to an earlier process.
  WallTime claimed_time_;
  std::optional<std::uint64_t> claimed_by_;
};

}  // namespace halfturn
