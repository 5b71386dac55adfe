#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "pipeline/live/history/history_feed.h"
#include "pipeline/live/ingest/batch_finisher.h"
#include "pipeline/live/ingest/inbox.h"
#include "pipeline/live/ingest/memory_shortage.h"
#include "pipeline/live/ingest/ring_schedule.h"
#include "pipeline/live/ranks/lockstep.h"
#include "pipeline/live/window/jumping_angles.h"
#include "pipeline/live/window/window.h"
#include "pipeline/stream/frame/sequencer.h"

namespace halfturn {

/// The stage that owns the window. A step takes a batch of frames, queues their copies, queues the
/// filtering of whichever views lack it, and leaves the waiting to the finisher.
///
/// Under MPI, all ranks take the same steps. So whatever it decides must rest on what `Lockstep`
/// gives it, or else be agreed in a collective, as all that concerns memory is.
class Ingest {
 public:
  struct Links {
    EngineOptions const& options;
    Inbox& inbox;
    Lockstep& lockstep;
    PublishedStates& states;
    BatchFinisher& finisher;
    Subscribers& subscribers;
    History& history;
    std::shared_ptr<PinnedPool> staging;
  };

  explicit Ingest(Links links);

  /// False where there was nothing to do. One thread calls it at a time.
  bool step();

  /// How soon `step` may have work even if nothing arrives.
  Duration patience() const;

 private:
  /// What the stream sent last.
  enum class Sending { kReferences, kProjections };
  enum class Pace { kBusy, kQuiet };  ///< Quiet: no frame has come for a while.
  /// Owed: references or settings have changed, and the window is not published without it.
  enum class Calibrating { kDone, kOwed };

  /// What a span that lacks frames still waits for.
  enum class Awaiting { kLateFrames, kLaggingSockets, kNothing };

  struct PendingSpan {
    std::int64_t scan = 0;
    std::uint64_t missing = 0;
    Span span;
    std::uint64_t number = 0;
  };

  // Taking frames in: ingest.cpp.
  void adopt(std::shared_ptr<Revision const> revision);
  void configure_window();
  bool take_messages(bool last_try);
  void end_scan(ScanEnd const& end);
  bool take_or_make_room(Arrival& arrival, Instant time, bool last_try);
  bool take(Arrival& arrival, Instant time, bool last_try);
  bool take_projection(Arrival& arrival, Instant time, bool last_try);
  bool restore(Arrival& arrival, Instant time);
  bool open_store(FrameFormat const& format);
  void accept(Arrival& arrival, RawFrame raw);
  void keep_as_latest(Arrival& arrival, RawFrame raw, std::uint64_t series);
  void discard(DiscardReason reason, std::string const& detail);
  void begin_scan();

  // Bringing the window up to date: ingest_window.cpp.
  void advance_window(Instant now, Awaiting awaiting);
  void calibrate();
  void use_new_references();
  void calibrate_if_due(bool requested, Instant now);
  void forget_filtered();
  void note_view(std::uint64_t number);
  bool can_filter() const;
  bool filter_views();
  RingMode schedule_rings();
  bool relearn_rings(int quota);
  void move_raw_frames_to_host();

  // Telling others: ingest_report.cpp.
  std::uint64_t missing_among(ViewRange const& views) const;
  FrameSet frame_set(ViewRange const& views, std::int64_t scan, std::uint64_t missing) const;
  std::optional<Error> refusal() const;
  std::vector<std::string> warnings() const;
  std::shared_ptr<WindowState const> make_state();
  void hand_over_spans();
  void submit_batch();
  void tell_history(HistoryFeed::Series series);
  void tell_taps();

  Links links_;
  cluster::Meeting const& ranks_;
  std::vector<ShardQueues> queues_;
  std::shared_ptr<Revision const> revision_;
  Sequencer sequencer_;
  Window window_;
  JumpingAngles jumps_;
  std::deque<Message> messages_;
  std::deque<PendingSpan> spans_;       ///< Complete, and waiting for their views to be filtered.
  std::vector<PendingSpan> completed_;  ///< In this step, for the history.
  HistoryFeed history_;
  std::array<FrameSet, 3> latest_;
  Batch batch_;
  RingSchedule rings_;
  std::unique_ptr<ViewStore> store_;  ///< Null before the first frame, and if frames are too large.
  std::string store_refusal_;

  std::shared_ptr<InForce const> in_force_;  ///< As the taps know it.
  Instant message_time_;                     ///< Of the one that is being taken, or was last.

  FrameCounts counts_;
  std::int64_t scan_ = 0;
  std::uint64_t scans_ = 0;
  std::uint64_t completed_spans_ = 0;
  std::uint64_t calibrations_ = 0;
  std::uint64_t request_ = 0;
  std::uint64_t states_ = 0;
  bool spans_wanted_ = false;
  Instant frame_time_;
  Instant reference_time_;
  Sending sending_ = Sending::kReferences;
  Pace pace_ = Pace::kQuiet;
  Calibrating calibrating_ = Calibrating::kDone;
  MemoryShortage shortage_;

  StaleViews unfiltered_;
  StaleViews on_device_;    ///< Whose raw frames may have to move to the host.
  StaleViews unpublished_;  ///< That differ from `published_`.
  FrameBlocks published_;
  bool dirty_ = true;  ///< The announced state is out of date.
};

}  // namespace halfturn
