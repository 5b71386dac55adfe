#include "pipeline/live/history/past_snapshots.h"

#include <algorithm>
#include <array>
#include <limits>

#include "pipeline/live/band_feed.h"
#include "pipeline/live/ranks/errands.h"
#include "pipeline/live/ranks/lockstep.h"
#include "pipeline/live/results/axis_search.h"
#include "pipeline/live/results/method_choice.h"
#include "pipeline/live/results/stripe_stage.h"
#include "pipeline/live/window/angles.h"

namespace halfturn {
namespace {

constexpr std::size_t kMostKeptAxes = 4096;

std::pair<std::uint64_t, std::uint64_t> axis_key(HalfTurn const& half_turn) {
  return {half_turn.scan_count, half_turn.frames.calibration.number};
}

void take_axis(Revision& revision, std::optional<double> axis, std::int64_t scan) {
  if (!axis) return;
  revision.settings.axis_mode = AxisMode::kAuto;
  revision.settings.rotation_axis = axis;
  revision.axis_scan = scan;
}

void require_usable(FrameSet const& set) {
  std::uint64_t const number = set.half_turn.value();
  ShardLayout const& layout = *set.layout;
  if (!layout.resolved) {
    fail(ErrorCode::kFailedPrecondition, "the settings do not fit half-turn {}: {}", number,
         layout.misfit);
  }
  if (!set.calibrations && layout.resolved->filter.corrections.needs_flats()) {
    fail(ErrorCode::kFailedPrecondition, "no flats have come for half-turn {}", number);
  }
  if (layout.revision->settings.geometry == GeometryKind::kVector &&
      std::ranges::any_of(set.poses(), [](Pose const& pose) { return !pose.vectors; })) {
    fail(ErrorCode::kFailedPrecondition,
         "geometry is vector, but the frames of half-turn {} have no vectors: set vectors", number);
  }
}

void forget_views(FrameSet& set) {
  for (HeldFrame& frame : set.frames) frame.pixels.filtered.reset();
}

/// Whether the same frames give the same views under both, as far as `resolved` does not say.
bool same_frames(Settings const& a, Settings const& b) {
  return a.masked_pixels == b.masked_pixels && a.angle_step_deg == b.angle_step_deg &&
         a.vectors == b.vectors && a.rise_per_turn == b.rise_per_turn;
}

/// Ranks know a meeting by its line of source, so both sides must come through this one.
bool agree_on_edition(cluster::Meeting const& ranks, bool same) { return ranks.all(same); }

}  // namespace

PastSnapshots::PastSnapshots(EngineOptions options, std::shared_ptr<History> history,
                             std::shared_ptr<PinnedPool> pinned)
    : options_(std::move(options)),
      history_(std::move(history)),
      changes_(options_.first_revision),
      renderer_(std::move(pinned)),
      workers_(options_.backends.size()) {}

std::shared_ptr<Snapshot const> PastSnapshots::make(std::uint64_t number,
                                                    VolumeRequest const* volume) {
  std::scoped_lock const lock(mutex_);
  try {
    while (true) {
      if (auto made = try_to_make(number, volume)) return made;
    }
  } catch (Error const& error) {
    // What another rank has had to give up is of no use here either.
    HistoryStatus const held = history_->status();
    if (error.code() == ErrorCode::kNotFound && number < held.first + held.count) {
      while (history_->status().first <= number && history_->drop_oldest()) continue;
    }
    throw;
  }
}

std::shared_ptr<Snapshot const> PastSnapshots::try_to_make(std::uint64_t number,
                                                           VolumeRequest const* volume) {
  HalfTurn half_turn = history_->find(number);
  FrameSet& set = half_turn.frames;
  if (set.frames.empty()) {
    fail(ErrorCode::kFailedPrecondition, "half-turn {} has no frame that could be used", number);
  }
  Revision revision = changes_.applied_to(*half_turn.revision);
  bring_up_to_date(half_turn, revision);
  if (needs_search(half_turn, revision)) {
    if (!find_axis(half_turn, revision)) return nullptr;
    bring_up_to_date(half_turn, revision);
  }

  std::optional<Measuring> measuring;
  if (volume != nullptr && is_solver(method_for(*volume, *set.layout->resolved))) {
    if (set.tall()) require_tall_method(method_for(*volume, *set.layout->resolved));
    measuring = {volume->box, method_for(*volume, *set.layout->resolved)};
  }
  if (!options_.crew) return snapshot_of({}, half_turn, std::move(revision), measuring);

  cluster::Twin const twin = options_.crew->claim();
  cluster::Errand errand(twin, errands::kPastSnapshot, number, half_turn.edition,
                         SentRevision::of(revision), measuring);
  std::shared_ptr<Snapshot> made;
  if (agree_on_edition(errand, true)) {
    made = snapshot_of(errand, half_turn, std::move(revision), measuring);
    made->twin = twin;
  }
  errand.finish();
  return made;
}

void PastSnapshots::follow(cluster::Meeting const& ranks, cluster::Message& order, bool snapshot) {
  auto const [name, number, edition] = order.read<std::tuple<std::uint64_t, std::uint64_t, int>>();
  Revision revision = order.read<SentRevision>().read(options_.settings);
  std::scoped_lock const lock(mutex_);
  while (!history_->wait_for_edition(number, edition, std::chrono::milliseconds(50))) {
    ranks.require_open();
  }
  HalfTurn half_turn = history_->find(number);
  if (!agree_on_edition(ranks, half_turn.edition == edition)) return;
  bring_up_to_date(half_turn, revision);
  if (!snapshot) {
    options_.crew->hold(name, std::make_shared<FrameSet const>(std::move(half_turn.frames)));
    return;
  }
  auto const measuring = order.read<std::optional<Measuring>>();
  options_.crew->hold(name, std::shared_ptr<Snapshot const>(
                                snapshot_of(ranks, half_turn, std::move(revision), measuring)));
}

std::shared_ptr<Snapshot> PastSnapshots::snapshot_of(cluster::Meeting const& ranks,
                                                     HalfTurn& half_turn, Revision revision,
                                                     std::optional<Measuring> measuring) {
  FrameSet& set = half_turn.frames;
  std::shared_ptr<Snapshot const> made = std::move(half_turn.snapshot);
  if (!ranks.all(made && made->resolved == set.layout->resolved &&
                 same_frames(made->provenance.revision->settings, revision.settings))) {
    made.reset();
    filter(ranks, set);
    made = finished(set.snapshot());
  }
  history_->keep(half_turn, made);
  if (measuring) {
    made = measured_snapshot(ranks, set, *made, *measuring, history_->reserved_bytes());
  }

  auto result = std::make_shared<Snapshot>(*made);
  result->provenance.revision = std::make_shared<Revision const>(std::move(revision));
  note_axis_doubt(result->provenance);
  result->provenance.made_time = WallTime::clock::now();
  return result;
}

bool PastSnapshots::needs_flats(std::uint64_t number) const {
  std::shared_ptr<Revision const> then;
  history_->visit([&](HalfTurn const& half_turn) {
    if (half_turn.number() == number) then = half_turn.revision;
  });
  if (!then) return false;
  Settings const settings = changes_.applied_to(*then).settings;
  return settings.flat_correction && settings.minus_log;
}

std::vector<HeldHalfTurn> PastSnapshots::list() const {
  std::vector<HalfTurn> outlines;  // With their first and last frames, and no pixels.
  std::vector<HeldHalfTurn> held;
  std::vector<bool> steps;  // Whether each ends at another height than it began at.
  history_->visit([&](HalfTurn const& half_turn) {
    FrameSet const& set = half_turn.frames;
    held.push_back({set.frames.empty() ? Provenance{set.half_turn, set.scan} : set.provenance()});
    steps.push_back(!set.frames.empty() &&
                    heights_differ(std::array{set.frames.front().place.height.value_or(0),
                                              set.frames.back().place.height.value_or(0)}));
    outlines.push_back({{.layout = set.layout, .scan = set.scan, .calibration = set.calibration},
                        half_turn.revision,
                        half_turn.scan_count,
                        half_turn.begins_scan});
  });
  for (std::size_t i = 0; i < held.size(); ++i) {
    HalfTurn const& outline = outlines[i];
    if (held[i].frames.views == 0) continue;
    Revision revision = changes_.applied_to(*outline.revision);
    // The slices of a tall half-turn are known only once it is made.
    if (auto const rise = revision.settings.rise_per_turn; rise ? *rise != 0 : steps[i]) continue;
    if (needs_search(outline, revision)) {
      std::scoped_lock const lock(axes_mutex_);
      auto const found = axes_.find(axis_key(outline));
      if (found != axes_.end()) take_axis(revision, found->second, outline.frames.scan);
    }
    try {
      held[i].resolved = resolve(revision.settings, outline.frames.layout->format,
                                 options_.backends.front()->info().default_precision);
    } catch (Error const& error) {
      if (error.code() != ErrorCode::kInvalidArgument) throw;
    }
  }
  return held;
}

void PastSnapshots::bring_up_to_date(HalfTurn& half_turn, Revision const& revision) {
  FrameSet& set = half_turn.frames;
  auto const before = std::exchange(set.layout, layout_for(revision, set.layout->format));
  Settings const& old = before->revision->settings;
  Settings const& now = revision.settings;
  if (half_turn.implied_angles && now.angle_step_deg && now.angle_step_deg != old.angle_step_deg) {
    for (HeldFrame& frame : set.frames) {
      frame.angle_deg = angle_of_frame(frame.number, *now.angle_step_deg);
      if (old.angle_step_deg) frame.place.turned_deg *= *now.angle_step_deg / *old.angle_step_deg;
    }
  }
  require_usable(set);
  if (now.masked_pixels != old.masked_pixels) mask(set, now.masked_pixels);
  if (!before->resolved || before->resolved->filter != set.layout->resolved->filter ||
      !same_frames(old, now)) {
    forget_views(set);
  }
}

void PastSnapshots::doubt_axis(double column, std::int64_t scan) {
  std::scoped_lock const lock(axes_mutex_);
  if (rough_axes_.size() >= kMostKeptAxes) rough_axes_.pop_front();
  rough_axes_.emplace_back(scan, column);
}

// The window's search has only part of a scan's first half-turn to go by, and may still be at it
// when the next ones end.
bool PastSnapshots::needs_search(HalfTurn const& half_turn, Revision const& revision) const {
  if (!revision.settings.finds_axis()) return false;
  std::int64_t const scan = half_turn.frames.scan;
  if (half_turn.begins_scan || revision.axis_scan != scan) return true;
  double const middle = (half_turn.frames.layout->format.columns - 1) / 2.0;
  std::scoped_lock const lock(axes_mutex_);
  return std::ranges::count(rough_axes_,
                            std::pair(scan, revision.settings.rotation_axis.value_or(middle))) > 0;
}

bool PastSnapshots::find_axis(HalfTurn& half_turn, Revision& revision) {
  FrameSet& set = half_turn.frames;
  std::unique_lock lock(axes_mutex_);
  if (!axes_.contains(axis_key(half_turn))) {
    lock.unlock();
    if (options_.crew) {
      set.twin = options_.crew->claim();
      cluster::Errand errand(set.twin, errands::kPastFrames, half_turn.number(), half_turn.edition,
                             SentRevision::of(revision));
      bool const agreed = agree_on_edition(errand, true);
      errand.finish();
      if (!agreed) return false;
    }
    std::optional<double> const axis = search_axis(set, renderer_).verdict.axis.axis;
    lock.lock();
    if (axes_.size() >= kMostKeptAxes) axes_.erase(axes_.begin());
    axes_[axis_key(half_turn)] = axis;
  }
  take_axis(revision, axes_.at(axis_key(half_turn)), set.scan);
  return true;
}

std::shared_ptr<ShardLayout const> PastSnapshots::layout_for(Revision revision,
                                                             FrameFormat const& format) {
  // With all views at hand, this is what the running estimate tends to.
  if (revision.settings.stripe_method == StripeMethod::kRunning) {
    revision.settings.stripe_method = StripeMethod::kTitarenko;
  }
  if (!layout_ || layout_->format != format || layout_->revision->settings != revision.settings ||
      layout_->revision->axis_scan != revision.axis_scan) {
    layout_ = make_layout(options_, std::make_shared<Revision const>(std::move(revision)), format);
  }
  return layout_;
}

Queue& PastSnapshots::queue_of(FrameSet const& set, std::size_t band) {
  auto& queue = workers_[band].queue;
  if (!queue) queue = set.layout->bands[band].backend->make_queue(Priority::kBackground);
  return *queue;
}

void PastSnapshots::mask(FrameSet& set, PixelMask const& mask) {
  std::map<Calibrations, Calibrations> done{{nullptr, nullptr}};
  auto const remask = [&](Calibrations& calibrations) {
    if (!done.contains(calibrations)) {
      std::vector<Calibration> made;
      for (Band const& band : set.layout->bands) {
        std::size_t const index = made.size();
        made.push_back((*calibrations)[index].masked(*band.backend, queue_of(set, index), mask,
                                                     band.rows.own.first));
      }
      done[calibrations] = std::make_shared<std::vector<Calibration> const>(std::move(made));
    }
    calibrations = done[calibrations];
  };
  remask(set.calibrations);
  for (HeldFrame& frame : set.frames) {
    remask(frame.pixels.flats.earlier);
    remask(frame.pixels.flats.later);
  }
}

void PastSnapshots::filter(cluster::Meeting const& ranks, FrameSet& set) {
  auto const filtered = [](HeldFrame const& frame) { return frame.pixels.filtered != nullptr; };
  if (ranks.all(std::ranges::all_of(set.frames, filtered))) return;
  forget_views(set);
  std::vector<Band> const& bands = set.layout->bands;
  auto const refuse = [&] {
    fail(
        ErrorCode::kResourceExhausted,
        "half-turn {} needs {} for its filtered views, but only {} are free: delete snapshots, end "
        "jobs, bin or crop",
        set.half_turn.value(),
        format_bytes(static_cast<double>(set.frames.size() * set.layout->needs.view_slot)),
        format_bytes(static_cast<double>(bands.front().backend->memory().available())));
  };
  std::vector<SlotPool::Part> parts = view_slot_parts(bands);
  for (auto const& [backend, bytes] : parts) {
    std::size_t const needed = set.frames.size() * bytes + history_->reserved_bytes();
    if (needed > backend->memory().available()) refuse();
  }
  SlotPool slots(std::move(parts));
  for (HeldFrame& frame : set.frames) {
    frame.pixels.filtered = slots.take(std::numeric_limits<std::size_t>::max());
    if (!frame.pixels.filtered) refuse();
  }

  for (std::size_t index = 0; index < bands.size(); ++index) {
    Band const& band = bands[index];
    Queue& queue = queue_of(set, index);
    if (!band.has_views()) {
      if (!ranks.alone()) correct_frames(ranks, set, index, nullptr, queue, {});
      continue;
    }
    auto& chain = workers_[index].chain;
    if (!chain || chain->spec() != band.filter) {
      chain.reset();
      chain = std::make_unique<Chain>(Scratch(*band.backend, queue), band.filter);
    }
    std::vector<void*> views;
    views.reserve(set.frames.size());
    for (HeldFrame const& frame : set.frames)
      views.push_back((*frame.pixels.filtered)[index].data());
    correct_frames(ranks, set, index, chain.get(), queue, views);
  }
}

}  // namespace halfturn
