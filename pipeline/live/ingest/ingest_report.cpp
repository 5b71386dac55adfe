#include <algorithm>
#include <cmath>

#include "pipeline/live/ingest/ingest.h"
#include "pipeline/settings/idle.h"
#include "pipeline/settings/resolve_geometry.h"

namespace halfturn {
namespace {

bool stored(View const& view) { return view.pixels != nullptr; }

bool lacks_beam(Views const& views, float brightest_level, BeamLevels levels,
                Settings const& settings) {
  auto present = views | std::views::filter(stored);
  if (present.empty() || !settings.flat_correction || !settings.minus_log) return false;
  ViewWeighting const weighting{.blocked = settings.blocked_views};
  if (weighting.blocks(to_radians(std::fmod(present.back().angle_deg, 360)))) return false;
  return BeamLevels::shows_no_beam(levels.transmission(present.back().pixels->level),
                                   levels.transmission(brightest_level));
}

/// The golden section of a half-turn or of a turn, however the angles are wrapped.
bool is_golden(double step_deg) {
  double const step = std::abs(std::remainder(step_deg, 180));
  return std::abs(step - 68.754) < 1 || std::abs(step - 42.492) < 1;
}

bool lacks_pose(Settings const& settings, View const& view) {
  return settings.geometry == GeometryKind::kVector && stored(view) &&
         !pose_of(settings, view.number, view.angle_deg, view.pixels->vectors).vectors;
}

}  // namespace

std::uint64_t Ingest::missing_among(ViewRange const& views) const {
  auto present = views | std::views::filter(stored);
  if (present.empty()) return 0;
  std::uint64_t const first = present.front().number;
  std::uint64_t const last = present.back().number;
  // Only a window's newest view can be one that was not stored.
  std::uint64_t const gaps = last - first - (views.size() - (stored(views.back()) ? 1 : 2));
  if (gaps == 0) return 0;
  return gaps - std::min(gaps, sequencer_.references_within(first, last) +
                                   window_.repeats_within(first, last));
}

FrameSet Ingest::frame_set(ViewRange const& views, std::int64_t scan, std::uint64_t missing) const {
  if (!store_) return {};
  FrameSet set{.layout = store_->layout(), .scan = scan, .missing = missing};
  set.take_references(store_->references());
  set.frames.reserve(views.size());
  for (View const& view : views) {
    if (stored(view)) set.frames.push_back(held_frame(view));
  }
  return set;
}

std::optional<Error> Ingest::refusal() const {
  auto const not_yet = [](std::string const& reason) {
    return Error(ErrorCode::kFailedPrecondition, reason);
  };
  if (!store_refusal_.empty()) return Error(ErrorCode::kResourceExhausted, store_refusal_);
  if (!store_) return not_yet("no data yet: no frame has been accepted");
  ShardLayout const& layout = *store_->layout();
  if (!layout.resolved) return not_yet("the settings do not fit the detector: " + layout.misfit);
  if (shortage_.starved()) {
    MemoryUse const memory = layout.bands.front().backend->memory();
    return Error(
        ErrorCode::kResourceExhausted,
        fmt::format("no memory to filter the window's {} views of {} each: {} of {} are in "
                    "use; delete snapshots, end jobs, bin or crop",
                    window_.held().size(), format_bytes(layout.needs.view_slot),
                    format_bytes(memory.used), format_bytes(memory.budget)));
  }
  if (!can_filter()) return not_yet(store_->references().problem());
  if (revision_->settings.geometry == GeometryKind::kVector &&
      std::ranges::any_of(window_.current(), [&](View const& view) {
        return lacks_pose(revision_->settings, view);
      })) {
    return not_yet("geometry is vector, but frames that are held have no vectors: set vectors");
  }
  if (std::ranges::any_of(window_.current(), stored)) return std::nullopt;
  if (!window_.held().empty()) {
    return not_yet(fmt::format("waiting for a complete span: {} views of it have come",
                               window_.held().size()));
  }
  bool const no_angle = counts_.discarded[static_cast<std::size_t>(DiscardReason::kNoAngle)] > 0 &&
                        !revision_->settings.angle_step_deg;
  if (no_angle && revision_->settings.geometry == GeometryKind::kVector) {
    return not_yet("no data yet: projections come without usable vectors");
  }
  return not_yet(no_angle ? "no data yet: projections come without angles, so set angle-step"
                          : "no data yet: waiting for this scan's projections");
}

std::vector<std::string> Ingest::warnings() const {
  std::vector<std::string> found = idle_settings(revision_->settings);
  if (!store_) return found;
  if (!store_->plan().refusal.empty()) found.push_back(store_->plan().refusal);
  if (window_.rises() && window_.has_dropped()) {
    found.push_back(fmt::format(
        "the tall volume is made from the latest {} views, and lacks the slices of those that have "
        "left the window: to keep them all, record the scan, bin, or raise memory-budget",
        window_.held().size()));
  }
  if (store_->plan().raw_on_host) {
    found.emplace_back("raw frames are kept on the host: the device has no room for them as well");
  }
  if (References const& references = store_->references(); references.usable()) {
    if (std::string const problem = references.problem(); !problem.empty()) {
      found.push_back("the earlier references stay in use: " + problem);
    }
    if (std::string left_out = references.left_out(); !left_out.empty()) {
      found.push_back(std::move(left_out));
    }
    if (references.status().darks == 0)
      found.emplace_back("no darks: the dark level is taken as 0");
    if (revision_->settings.flat_linear && references.kept_series() == 1) {
      found.emplace_back("flat-linear has no effect until flats follow the views as well");
    }
    if (lacks_beam(window_.held(), published_.brightest_level(), references.levels(),
                   revision_->settings)) {
      found.emplace_back("the beam is lost: the latest projection is as dark as the darks");
    }
  }

  if (revision_->settings.geometry == GeometryKind::kVector) return found;  // It has no angles.

  double const step = std::abs(window_.step_deg());
  ViewRange const views = window_.current().empty() ? window_.held() : window_.current();
  if (step > 30) {
    if (is_golden(step)) return found;
    found.push_back(fmt::format("views are {:.4g} degrees apart: angles must be in degrees", step));
  } else if ((pace_ == Pace::kQuiet || sequencer_.ended()) && views.size() >= 16) {
    auto const [low, high] = std::ranges::minmax_element(views, {}, &View::angle_deg);
    if (double const arc = high->angle_deg - low->angle_deg; arc > 0 && arc < 6.5) {
      found.push_back(fmt::format(
          "the views span only {:.3g} degrees: angles must be in degrees, not radians", arc));
    }
    double const turned = std::abs(views.back().position - views.front().position) + step;
    if (auto const& resolved = store_->layout()->resolved; resolved && resolved->filter.cone &&
                                                           !resolved->filter.cone->short_scan &&
                                                           turned >= 179 && turned < 350) {
      found.push_back(
          fmt::format("the views cover {0:.0f} degrees of the cone's turn: for a short scan, set "
                      "window-span {0:.0f}",
                      std::ceil(turned)));
    }
  }
  return found;
}

std::shared_ptr<WindowState const> Ingest::make_state() {
  ViewRange const views = window_.current().empty() ? window_.held() : window_.current();
  published_ = published_.updated(views, std::exchange(unpublished_, {}));
  std::uint64_t const name = name_of(cluster::Namer::kWindows, states_++);
  FrameSet outline = frame_set({views.end(), views.end()}, scan_, missing_among(views));
  if (auto const& crew = links_.options.crew; crew && crew->leads())
    outline.twin = crew->claim(name);
  auto state = std::make_shared<WindowState>(std::move(outline), published_);
  state->name = name;
  state->revision = revision_;
  state->latest = latest_;
  for (FrameSet& latest : state->latest) {
    latest.layout = state->layout();
    latest.twin = state->twin();
  }
  state->refusal = refusal();
  state->views_per_degree = window_.views_per_degree();

  EngineStatus& status = state->status;
  status.frames = counts_;
  status.frames.missing = sequencer_.missing();
  status.frames.late = sequencer_.late();
  status.frames.scans = sequencer_.scans();
  status.scan = sequencer_.scan();
  status.revision = revision_;
  if (FrameBlocks const& frames = published_; frames.size() > 0) {
    status.window = {.views = static_cast<int>(frames.size()),
                     .first_frame = frames.front().number,
                     .last_frame = frames.back().number,
                     .first_angle_deg = frames.front().angle_deg,
                     .last_angle_deg = frames.back().angle_deg};
  }
  status.window.completed_spans = completed_spans_;
  if (state->refusal) status.not_ready = state->refusal->what();
  status.warnings = warnings();
  if (store_) {
    status.calibration = store_->references().status();
    state->references_pending = store_->references().changed();
    state->reserved_bytes = store_->reserved_bytes();
    status.format = store_->layout()->format;
    status.resolved = store_->layout()->resolved;
    status.window.raw_on_host = store_->plan().raw_on_host;
  }
  return state;
}

/// A window is published only once all its views are as the settings and references ask.
void Ingest::submit_batch() {
  using enum HistoryFeed::Series;
  dirty_ = false;
  if (store_) store_->submit(batch_.work);
  bool const resting = pace_ == Pace::kQuiet || sequencer_.ended();
  HistoryFeed::Series const unfollowed = resting ? kPaused : kComing;
  tell_history(sending_ == Sending::kProjections ? kEnded : unfollowed);
  batch_.half_turns = history_.end();
  hand_over_spans();
  auto state = make_state();
  links_.history.set_reserved_bytes(state->reserved_bytes);
  bool const unfinished = calibrating_ == Calibrating::kOwed || (can_filter() && unfiltered_.any());
  if (shortage_.starved() || !unfinished) {
    batch_.state = state;
  } else if (shortage_.awaits_batches()) {
    batch_.state = nullptr;
  }
  batch_.answers = request_;
  links_.states.announce(std::move(state));
  links_.finisher.push(std::exchange(batch_, {}));
}

void Ingest::tell_history(HistoryFeed::Series series) {
  for (PendingSpan const& completed : std::exchange(completed_, {})) {
    Views const& views = completed.span.views;
    FrameSet set = frame_set(views, completed.scan, completed.missing);
    for (HeldFrame& frame : set.frames) {  // `flat-linear` may be switched on later.
      frame.pixels.flats = store_->references().calibrations_around(frame.number);
    }
    history_.add(std::move(set), !views.empty() && !views.front().stated_angle_deg,
                 store_ ? store_->frames_beside_window() : 0);
  }
  if (!store_) return;
  References const& references = store_->references();
  history_.follow(references, store_->layout()->format,
                  references.changed() ? HistoryFeed::Series::kComing : series);
}

void Ingest::tell_taps() {
  InForce now{revision_, scans_, sequencer_.ended()};
  if (store_) {
    now.calibration = store_->references().status().number;
    now.references = store_->references().in_use();
  }
  if (in_force_ && *in_force_ == now) return;
  in_force_ = std::make_shared<InForce const>(std::move(now));
  links_.subscribers.deliver({{}, in_force_, message_time_});
}

void Ingest::hand_over_spans() {
  auto const ready = [](View const& view) { return !view.pixels || view.pixels->filtered; };
  for (; can_filter() && !spans_.empty() && std::ranges::all_of(spans_.front().span.views, ready);
       spans_.pop_front()) {
    auto const& [scan, missing, span, number] = spans_.front();
    FrameSet frames = frame_set(span.views, scan, missing);
    frames.half_turn = number;
    auto const unposed = [&](View const& view) { return lacks_pose(revision_->settings, view); };
    if (frames.frames.empty() || std::ranges::any_of(span.views, unposed)) continue;
    // Half of the slots that the window itself does not need.
    std::size_t const windows = store_->plan().max_view_slots / frames.frames.size();
    batch_.affordable_spans = std::max<std::size_t>(windows / 2, 2) - 1;
    batch_.spans.emplace_back(span.index, std::move(frames));
  }
}

}  // namespace halfturn
