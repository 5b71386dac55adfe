#include "pipeline/live/ingest/ingest.h"

#include <algorithm>
#include <utility>

#include "pipeline/settings/resolve_geometry.h"

namespace halfturn {
namespace {

using namespace std::chrono_literals;

/// How long others get to let go of old views before a lack of slots is reported.
constexpr Duration kGrace = 500ms;

}  // namespace

Ingest::Ingest(Links links)
    : links_(std::move(links)),
      ranks_(links_.lockstep.ranks()),
      revision_(links_.inbox.revision()),
      sequencer_(links_.options.reorder_horizon),
      window_(window_spec(revision_->settings)),
      history_(links_.history, ranks_),
      shortage_(links_.options.threads ? kGrace : Duration{}) {
  for (auto const& backend : links_.options.backends) {
    queues_.push_back(
        {backend->make_queue(Priority::kUrgent), backend->make_queue(Priority::kUrgent)});
  }
  links_.states.announce(make_state());
}

Duration Ingest::patience() const {
  bool const resting = pace_ == Pace::kQuiet && shortage_.state() == MemoryShortage::State::kNone;
  return resting ? 250ms : std::max<Duration>(1ms, links_.options.settle_time / 8);
}

bool Ingest::step() {
  if (links_.finisher.in_flight() >= (shortage_.awaits_batches() ? 1 : BatchFinisher::kDepth))
    return false;
  bool const last_try = shortage_.begin_step();
  auto [orders, now, spans_wanted] = links_.lockstep.begin_step(
      messages_, store_ ? store_->layout()->batch_frames : 1, links_.subscribers.wants_spans());
  spans_wanted_ = spans_wanted;
  bool const requested = std::exchange(request_, orders.request) != orders.request;
  if (orders.revision != revision_) adopt(std::move(orders.revision));

  Instant const last_arrival = messages_.empty() ? now : messages_.back().arrival;
  bool const took = take_messages(last_try);
  // Frames that are still waiting their turn have not been lost, however late the hour.
  if (orders.more || !messages_.empty()) now = last_arrival;
  if (took) frame_time_ = now;
  Pace const pace = now - frame_time_ >= kPause ? Pace::kQuiet : Pace::kBusy;
  dirty_ |= std::exchange(pace_, pace) != pace || took || requested;

  advance_window(now, shortage_.awaits_batches() ? Awaiting::kNothing : Awaiting::kLateFrames);
  calibrate_if_due(requested, now);
  if (store_) move_raw_frames_to_host();

  bool const lacks_memory = (can_filter() && !filter_views()) || calibrating_ == Calibrating::kOwed;
  bool const yielded =
      lacks_memory && last_try &&
      ranks_.any(links_.history.drop_views() || links_.history.drop_last_on_device());
  dirty_ |= shortage_.note(lacks_memory, last_try && !yielded, now) || yielded;
  if (!dirty_ && batch_.work.empty() && (last_try || !shortage_.awaits_batches())) {
    return !ranks_.leads();  // The others wait for rank 0, and not for their inboxes.
  }
  submit_batch();
  return true;
}

void Ingest::adopt(std::shared_ptr<Revision const> revision) {
  Settings const& before = revision_->settings;
  bool const markers = revision->settings.marker_pixels != before.marker_pixels ||
                       revision->settings.masked_pixels != before.masked_pixels;
  if (revision->settings.blocked_views != before.blocked_views) rings_.restart();
  revision_ = std::move(revision);
  dirty_ = true;
  configure_window();
  tell_taps();
  if (!store_) return;
  if (store_->adopt(make_layout(links_.options, revision_, store_->layout()->format, &ranks_))) {
    rings_.restart();
    forget_filtered();
  }
  if (markers) calibrating_ = Calibrating::kOwed;
}

void Ingest::configure_window() {
  std::optional<int> jumping_columns;
  if (jumps_.jumping() && store_) jumping_columns = store_->layout()->format.columns;
  window_.configure(window_spec(revision_->settings, jumping_columns));
  unpublished_.mark_all();
}

bool Ingest::take_messages(bool last_try) {
  bool took = false;
  for (; !messages_.empty(); messages_.pop_front(), took = true) {
    Message& message = messages_.front();
    auto* const arrival = std::get_if<Arrival>(&message.content);
    if (auto const* marker = std::get_if<Marker>(&message.content)) {
      use_new_references();
      marker->passed->set_value();
      continue;
    }
    message_time_ = message.arrival;
    if (auto const* end = std::get_if<ScanEnd>(&message.content)) {
      end_scan(*end);
      continue;
    }
    if (auto* const restored = std::get_if<RestoredReference>(&message.content)) {
      if (restore(restored->arrival, message.arrival) || (last_try && batch_.work.empty()))
        continue;
      shortage_.await_batches();
      break;
    }
    // What has come so far is first finished with the references that it was taken with.
    bool const projection = arrival != nullptr && !arrival->frame.header.is_reference();
    if (!projection && took && sending_ == Sending::kProjections) break;
    if (arrival == nullptr) {
      if (sequencer_.start(std::get<ScanStart>(message.content))) begin_scan();
    } else if (!take_or_make_room(*arrival, message.arrival, last_try && batch_.work.empty())) {
      shortage_.await_batches();
      break;
    }
  }
  return took;
}

/// No frame is discarded for lack of memory while the history has any to give.
bool Ingest::take_or_make_room(Arrival& arrival, Instant time, bool last_try) {
  if (take(arrival, time, last_try && !ranks_.any(links_.history.holds_frames()))) return true;
  if (last_try) dirty_ |= ranks_.any(links_.history.drop_oldest());
  return false;
}

/// False where the frame has to wait for memory. On the last try it is discarded instead.
bool Ingest::take(Arrival& arrival, Instant time, bool last_try) {
  FrameHeader const& header = arrival.frame.header;
  if (!arrival.verdict) {
    arrival.verdict = sequencer_.admit(header, arrival.lane, time);
    if (arrival.verdict->new_scan) begin_scan();
    scan_ = sequencer_.scan().value_or(0);  // A label may come later than the scan's first frame.
    bool const restored_alike = store_ && store_->layout()->format == header.format;
    if (arrival.verdict->new_format && !restored_alike) {
      store_.reset();
      spans_.clear();
      latest_ = {};
      calibrating_ = Calibrating::kDone;
    }
  }
  Verdict const& verdict = *arrival.verdict;
  if (verdict.discard == DiscardReason::kStale) {
    discard(
        *verdict.discard,
        fmt::format("frame {} belongs to a scan or series that has been replaced", header.number));
  } else if (verdict.discard) {
    discard(*verdict.discard, fmt::format("frame {} came again", header.number));
  } else if (!arrival.frame.pixels) {
    discard(DiscardReason::kStagingFull,
            fmt::format("frame {} came faster than the device could take it", header.number));
  } else if (!store_ && !open_store(header.format)) {
    if (!last_try) return false;
    discard(DiscardReason::kTooLarge, store_refusal_);
  } else if (verdict.type == FrameType::kProjection) {
    return take_projection(arrival, time, last_try);
  } else if (RawFrame raw = store_->add_reference(arrival.frame, verdict.type, verdict.series,
                                                  arrival.look, arrival.time, batch_.work)) {
    reference_time_ = time;
    if (std::exchange(sending_, Sending::kReferences) == Sending::kProjections) {
      history_.note_references(frame_set({}, scan_, 0));
    }
    accept(arrival, std::move(raw));
  } else {
    if (!last_try) return false;
    discard(DiscardReason::kWindowFull, "the device has no memory for a dark or flat");
  }
  return true;
}

bool Ingest::take_projection(Arrival& arrival, Instant time, bool last_try) {
  FrameHeader& header = arrival.frame.header;
  std::optional<RigVectors> vectors;
  if (header.vectors) vectors = header.vectors->numbers;
  if (Settings const& settings = revision_->settings; settings.geometry == GeometryKind::kVector) {
    if (std::string const fault = pose_fault(settings, header); !fault.empty()) {
      discard(DiscardReason::kNoAngle, fmt::format("frame {} {}", header.number, fault));
      return true;
    }
    Pose const pose = pose_of(settings, header.number, 0, vectors);
    header.angle_deg = to_degrees(pose.angle_rad);
    header.vectors = {pose.vectors.value()};  // A recording keeps the table's too.
  }
  if (!header.angle_deg && !revision_->settings.angle_step_deg) {
    discard(DiscardReason::kNoAngle,
            fmt::format("frame {} has no angle, and {}", header.number,
                        vectors ? "its vectors need geometry vector" : "angle-step is not set"));
    return true;
  }
  arrival.angle_implied = !header.angle_deg;
  RawFrame raw = store_->store(arrival.frame, batch_.work);
  if (!raw && !last_try) return false;

  View view{header.number, header.angle_deg, time, arrival.time, nullptr, !raw, header.height};
  if (raw)
    view.pixels =
        std::make_shared<ViewPixels>(ViewPixels{raw, nullptr, arrival.look.level, vectors});
  header.angle_deg = window_.add(std::move(view));
  note_view(header.number);
  if (jumps_.add(header.number, *header.angle_deg)) configure_window();
  history_.note_projection(header.number, revision_);
  store_->references().note_projection(header.number, arrival.look);
  if (sending_ == Sending::kReferences) use_new_references();
  sending_ = Sending::kProjections;
  if (raw) {
    accept(arrival, std::move(raw));
  } else {
    std::string const& refusal = store_->plan().refusal;
    discard(DiscardReason::kWindowFull,
            refusal.empty() ? "the device has no memory for another frame" : refusal);
  }
  return true;
}

/// False for lack of memory.
bool Ingest::restore(Arrival& arrival, Instant time) {
  FrameHeader& header = arrival.frame.header;
  if (!store_ && !open_store(header.format)) {
    store_refusal_.clear();  // The detector's frames may be smaller by now.
    return false;
  }
  RawFrame raw = store_->add_reference(arrival.frame, header.type.value(), kRestoredSeries,
                                       arrival.look, arrival.time, batch_.work);
  if (!raw) return false;
  reference_time_ = time;
  header.scan = scan_;
  keep_as_latest(arrival, std::move(raw), kRestoredSeries);
  return true;
}

bool Ingest::open_store(FrameFormat const& format) {
  try {
    auto const layout = make_layout(links_.options, revision_, format, &ranks_);
    ranks_.together([&] {
      store_ = std::make_unique<ViewStore>(layout, queues_, links_.staging, links_.history, ranks_);
    });
  } catch (Error const& error) {
    if (error.code() != ErrorCode::kResourceExhausted) throw;
    store_.reset();
    store_refusal_ = error.what();
    return false;
  }
  store_refusal_.clear();
  rings_.restart();
  links_.states.log(Severity::kInfo,
                    fmt::format("frames are {} rows by {} columns of {}", format.rows,
                                format.columns, name_of(format.dtype)));
  if (!store_->layout()->resolved) links_.states.log(Severity::kWarning, store_->layout()->misfit);
  return true;
}

void Ingest::accept(Arrival& arrival, RawFrame raw) {
  FrameHeader& header = arrival.frame.header;
  FrameType const type = arrival.verdict->type;
  header.type = type;
  header.scan = scan_;
  ++counts_.accepted;
  counts_.projections += type == FrameType::kProjection ? 1 : 0;
  counts_.flats += type == FrameType::kFlat ? 1 : 0;
  counts_.darks += type == FrameType::kDark ? 1 : 0;
  counts_.bytes += header.format.bytes();
  counts_.last_frame_time = arrival.time;
  keep_as_latest(arrival, std::move(raw), arrival.verdict->series);
}

void Ingest::keep_as_latest(Arrival& arrival, RawFrame raw, std::uint64_t series) {
  FrameHeader const& header = arrival.frame.header;
  FrameSet& latest = latest_[static_cast<std::size_t>(header.type.value())];
  latest.scan = scan_;
  latest.frames.assign(
      1, {header.number, header.angle_deg.value_or(0), arrival.time, {std::move(raw)}});
  tell_taps();
  AcceptedFrame accepted{std::move(arrival.frame), series, arrival.time, arrival.labelled,
                         arrival.angle_implied};
  if (!arrival.whole) accepted.bands = std::move(arrival.bands);
  links_.subscribers.deliver({std::move(accepted), in_force_, message_time_});
}

void Ingest::discard(DiscardReason reason, std::string const& detail) {
  ++counts_.discarded[static_cast<std::size_t>(reason)];
  links_.inbox.explain(reason, detail);
  links_.states.log(Severity::kWarning,
                    fmt::format("discarded a frame ({}): {}", name_of(reason), detail));
}

void Ingest::end_scan(ScanEnd const& end) {
  use_new_references();
  sequencer_.end(end);
  tell_taps();
  advance_window(message_time_, Awaiting::kLateFrames);  // Before the next scan can empty it.
}

void Ingest::begin_scan() {
  // The last scan's half-turns get the references that came before them, and then those after.
  auto const uncalibrated = [&] { return store_ && store_->references().changed(); };
  if (sending_ == Sending::kProjections && uncalibrated()) calibrate();
  advance_window(frame_time_, Awaiting::kNothing);
  tell_history(HistoryFeed::Series::kComing);
  if (uncalibrated()) calibrate();
  tell_history(HistoryFeed::Series::kEnded);
  history_.begin_scan();
  window_ = Window(window_spec(revision_->settings));
  jumps_ = {};
  unpublished_.mark_all();
  rings_.begin_scan();
  if (store_) store_->references().begin_scan();
  scan_ = *sequencer_.scan();
  ++scans_;
  tell_taps();
  dirty_ = true;
  links_.states.log(Severity::kInfo, fmt::format("scan {} begins", scan_));
}

}  // namespace halfturn
