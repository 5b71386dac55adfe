#include "pipeline/live/engine.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <thread>
#include <utility>

#include "pipeline/core/sleep.h"
#include "pipeline/live/axis_tracker.h"
#include "pipeline/live/coverage_gauge.h"
#include "pipeline/live/history/volume_watches.h"
#include "pipeline/live/history/yielding_backend.h"
#include "pipeline/live/ingest/ingest.h"
#include "pipeline/live/ranks/errands.h"
#include "pipeline/live/results/encode.h"
#include "pipeline/live/results/job_list.h"
#include "pipeline/live/results/method_choice.h"
#include "pipeline/live/results/range_search.h"
#include "pipeline/live/results/sharded_volume.h"
#include "pipeline/live/results/slice_limits.h"
#include "pipeline/live/results/slice_source.h"
#include "pipeline/live/results/slice_stage.h"
#include "pipeline/live/results/snapshot_shelf.h"
#include "pipeline/live/results/unfiltered_views.h"
#include "pipeline/recon/iterative/warm_start.h"
#include "pipeline/settings/idle.h"
#include "pipeline/settings/setting_error.h"

namespace halfturn {
namespace {

void validate_for_stream(Settings const& settings) {
  validate(settings);
  if (!settings.fits_beam_hardening) return;
  fail(ErrorCode::kInvalidArgument,
       "beam-hardening auto needs a stored scan: run recon with it on a recording, and set the "
       "numbers that it prints");
}

using namespace std::chrono_literals;

EngineOptions validated(EngineOptions options) {
  if (options.backends.empty() || std::ranges::count(options.backends, nullptr) > 0) {
    fail(ErrorCode::kInvalidArgument, "the engine needs a backend");
  }
  if (options.reorder_horizon < 1) {
    fail(ErrorCode::kInvalidArgument, "the reordering horizon must be at least 1");
  }
  validate_for_stream(options.settings);
  return options;
}

std::shared_ptr<History> make_history(EngineOptions const& options) {
  auto const& first = options.backends.front();
  std::size_t const share = first->memory().budget / std::ranges::count(options.backends, first);
  return std::make_shared<History>(options.history_bytes.value_or(share / 4),
                                   options.history_bytes.has_value());
}

EngineOptions with_yielding_backends(EngineOptions options, std::weak_ptr<History> const& history) {
  options.backends = yielding(options.backends, history);
  return options;
}

/// How much pinned memory is kept for later images and jobs.
std::size_t result_cache_bytes(Backend const& backend) {
  return std::min(std::size_t{512} << 20, backend.memory().budget / 128);
}

bool is_readable(FrameFormat const& format) {
  return format.rows > 0 && format.columns > 0 && format.dtype != DType::kFloat16;
}

std::uint64_t this_lane() { return std::hash<std::thread::id>{}(std::this_thread::get_id()); }

}  // namespace

struct Engine::Parts {
  explicit Parts(EngineOptions const& given)
      : devices(given.backends),
        history(make_history(given)),
        options(with_yielding_backends(given, history)) {}

  /// Calls `step` until the engine stops. Whatever it throws is a fault.
  template <class Step>
  std::jthread loop(Step step) {
    return std::jthread([this, step] {
      try {
        while (!stopping) step();
      } catch (std::exception const& error) {
        if (options.crew) options.crew->ranks()->report(error);
        states.report_fault(error.what());
        close();
      }
    });
  }

  void close() {
    stopping = true;
    stop_resting.request_stop();
    states.stop();
    inbox.close();
    staging->close();
    jobs.close();
    slices.close();
    subscribers.close();
    history->close();
    inbox.wake();
    slices.wake();
  }

  /// Without threads.
  void run_ingest() {
    std::scoped_lock const lock(step_mutex);
    for (bool busy = true; busy;) {
      busy = ingest.step();
      busy = finisher.step({}) || busy;
    }
  }

  /// The first published state to reflect all that has been accepted and set.
  std::shared_ptr<WindowState const> current() {
    PublishedStates::Contents const now = states.wait_until([](auto const&) { return true; });
    if (options.threads && now.published == now.announced && !now.published->references_pending &&
        now.published->revision == inbox.revision()) {
      return now.published;
    }
    std::uint64_t const request = inbox.request();
    if (!options.threads) run_ingest();
    return states
        .wait_until([&](auto const& later) { return later.published && later.answered >= request; })
        .published;
  }

  /// For work on a caller's thread: a failure of the device is the engine's too.
  template <class Work>
  auto on_device(Work work) {
    try {
      return work();
    } catch (Error const& error) {
      if (error.code() == ErrorCode::kDevice) states.report_fault(error.what());
      throw;
    }
  }

  /// Runs `work` on the renderer that one-off requests share.
  template <class Work>
  auto render(Work work) {
    // Whoever waits holds the turnstile, so a caller that comes straight back has to queue.
    std::unique_lock turnstile(turnstile_mutex);
    std::scoped_lock const lock(renderer_mutex);
    turnstile.unlock();
    return on_device([&] { return work(renderer); });
  }

  void expire_snapshots() {
    if (options.snapshot_lifetime == Duration::zero()) return;
    for (std::string const& name : shelf.remove_idle(options.snapshot_lifetime)) {
      states.log(Severity::kInfo,
                 fmt::format("snapshot '{}' deleted: its snapshot-lifetime passed unused", name));
    }
  }

  /// Trouble other than a fault only puts the search off.
  void track_axis() {
    try {
      axis.track();
    } catch (Error const& error) {
      if (error.code() == ErrorCode::kDevice) throw;
      if (!stopping) states.log(Severity::kWarning, error.what());
    }
  }

  /// Searches take at most a fifth of a core.
  void track_axis_and_rest() {
    auto const start = std::chrono::steady_clock::now();
    track_axis();
    rest(50ms + 4 * (std::chrono::steady_clock::now() - start));
  }

  void rest(Duration time) const { sleep_for(time, stop_resting.get_token()); }

  Arrival arrival_of(Frame frame, std::uint64_t lane, WallTime time) const {
    // Recordings and the saved state keep darks and flats whole.
    bool const whole = options.crew && subscribers.wants_frames() && frame.header.is_reference();
    Arrival arrival{std::move(frame), lane, time};
    lockstep.spread(arrival, whole);
    return arrival;
  }

  /// Returns once ingest has taken it up.
  void put_in_force(std::shared_ptr<Revision const> const& revision) {
    inbox.set_revision(revision);
    if (!options.threads) run_ingest();
    states.wait_until([&](auto const& now) { return now.announced->revision == revision; });
  }

  void adopt_axis(std::optional<double> column, std::int64_t scan) {
    std::scoped_lock const lock(settings_mutex);
    auto const before = inbox.revision();
    auto const revision = std::make_shared<Revision>(*before);
    if (!revision->settings.finds_axis() || (!column && revision->axis_scan == scan)) return;
    revision->axis_scan = scan;
    if (column) {
      ++revision->number;
      revision->settings.rotation_axis = column;
      revision->settings.axis_mode = AxisMode::kAuto;
      require_fit(revision);
      past->changes().note(*before, *revision, SettingsOrigin::kScan);
    }
    put_in_force(revision);
  }

  void require_fit(std::shared_ptr<Revision const> const& revision) const {
    auto const state = states.read().announced;
    auto const& before = state->layout();
    if (!before) return;
    auto const after = make_layout(options, revision, before->format);
    // Settings that have stopped fitting can be mended one at a time.
    auto const at_fault = [](ShardLayout const& of) -> std::string {
      try {
        resolve(of.revision->settings, of.format, DType::kFloat32);
      } catch (SettingError const& error) {
        return error.setting();
      } catch (Error const&) {
        return "several";
      }
      return "";
    };
    if (!after->resolved && (before->resolved || at_fault(*after) == at_fault(*before))) {
      fail(ErrorCode::kInvalidArgument, "{}", after->misfit);
    }
    auto const load = [&](ShardLayout const& layout) {
      return layout.span_views(state->views_per_degree) * layout.needs.spans *
             (layout.needs.raw_slot + layout.needs.view_slot);
    };
    MemoryPlan const plan = after->plan(after->span_views(state->views_per_degree));
    if (!plan.refusal.empty() && before->resolved && load(*after) > load(*before)) {
      fail(ErrorCode::kResourceExhausted, "{}", plan.refusal);
    }
  }

  std::vector<std::shared_ptr<Backend>> const devices;  ///< These count the history as used.
  std::shared_ptr<History> const history;
  EngineOptions const options;
  std::shared_ptr<Backend> const& backend = options.backends.front();
  std::shared_ptr<PinnedPool> staging = std::make_shared<PinnedPool>(backend, 0);
  std::shared_ptr<PinnedPool> results =
      std::make_shared<PinnedPool>(backend, result_cache_bytes(*backend));
  std::size_t const staging_bytes = halfturn::staging_bytes(options);
  Inbox inbox{std::make_shared<Revision const>(Revision{options.first_revision, options.settings})};
  Lockstep lockstep{options, inbox};
  PublishedStates states{options.log};
  Subscribers subscribers;
  SliceStage slices{options, states, results};
  BatchFinisher finisher{states, subscribers, *history, options.crew, [this] {
                           inbox.wake();
                           slices.wake();
                         }};
  /// After the finisher: it waits for the device as it goes, while the batches are still alive.
  Ingest ingest{{options, inbox, lockstep, states, finisher, subscribers, *history, staging}};
  SnapshotShelf shelf{options.max_named_snapshots, options.clock};
  std::shared_ptr<WarmStart> warm_start = std::make_shared<WarmStart>(host_budget(options) / 2);
  JobList jobs{options.max_running_jobs, states};
  std::shared_ptr<PastSnapshots> past = std::make_shared<PastSnapshots>(options, history, results);
  VolumeWatches volumes{{past, backend, results, warm_start}, options.max_watched_volumes};

  CoverageGauge coverage;
  std::mutex turnstile_mutex;
  std::mutex renderer_mutex;
  Renderer renderer{results};
  AxisTracker axis{{[this] { return inbox.revision(); }, [this] { return current(); },
                    std::bind_front(&Parts::adopt_axis, this),
                    std::bind_front(&PastSnapshots::doubt_axis, past.get())},
                   history,
                   results};
  std::stop_source stop_resting;
  std::mutex settings_mutex;
  std::recursive_mutex step_mutex;
  std::mutex stop_mutex;
  std::atomic<bool> stopping{false};
  std::vector<std::jthread> threads;
};

Engine::Engine(EngineOptions options)
    : parts_(std::make_unique<Parts>(Lockstep::agree(validated(std::move(options))))) {
  Parts& parts = *parts_;
  if (!parts.options.threads) return;
  parts.threads.push_back(parts.loop([&parts] {
    if (!parts.ingest.step()) parts.inbox.wait(parts.ingest.patience());
  }));
  parts.threads.push_back(parts.loop([&parts] { parts.finisher.step(1s); }));
  if (!parts.lockstep.ranks().leads()) {
    offer_errands(*parts.options.crew, {parts.past, parts.results, parts.warm_start});
    parts.threads.push_back(parts.loop([&parts] {
      parts.rest(100ms);
      Backend const& device = *parts.devices.front();
      parts.lockstep.report({{device.info(), device.memory()}, parts.states.read().clamped_pixels});
    }));
    return;
  }
  parts.threads.push_back(parts.loop([&parts] { parts.slices.wait(parts.slices.step()); }));
  parts.threads.push_back(parts.loop([&parts] {
    parts.expire_snapshots();
    parts.track_axis_and_rest();
  }));
}

Engine::~Engine() { stop(); }

void Engine::stop() {
  std::scoped_lock const lock(parts_->stop_mutex);
  parts_->close();
  if (parts_->threads.empty()) return;
  parts_->threads.front().join();  // Ingest: no batch can then miss the finisher.
  parts_->finisher.close();
  parts_->threads.clear();
}

void Engine::step() {
  parts_->run_ingest();
  parts_->expire_snapshots();
  parts_->track_axis();  // Takes its own lock first, and then ingest's.
  std::scoped_lock const lock(parts_->step_mutex);
  parts_->slices.step();
}

std::shared_ptr<std::byte> Engine::acquire(FrameHeader const& header) {
  if (!is_readable(header.format)) {
    discard(DiscardReason::kUnsupported, "a frame is empty, or of float16");
    return nullptr;
  }
  std::size_t const bytes = header.format.bytes();
  try {
    auto pixels = parts_->staging->take_within(bytes, staging_limit(parts_->staging_bytes, bytes),
                                               parts_->options.staging_wait);
    if (!pixels) parts_->inbox.push({Arrival{{header}, this_lane()}, parts_->options.clock->now()});
    return pixels;
  } catch (Error const& error) {
    if (error.code() == ErrorCode::kDevice) parts_->states.report_fault(error.what());
    discard(DiscardReason::kTooLarge, error.what());
    return nullptr;
  }
}

void Engine::submit(Frame frame) {
  if (!frame.pixels || !is_readable(frame.header.format) ||
      !std::isfinite(frame.header.angle_deg.value_or(0))) {
    discard(DiscardReason::kMalformed, "a frame has no pixels, or an angle that is not finite");
    return;
  }
  try {
    parts_->inbox.push({parts_->arrival_of(std::move(frame), this_lane(), WallTime::clock::now()),
                        parts_->options.clock->now()});
  } catch (Error const& error) {
    discard(DiscardReason::kTooLarge, error.what());  // For a message between ranks.
  }
}

void Engine::discard(DiscardReason reason, std::string_view detail) {
  parts_->inbox.discard(reason, detail);
  parts_->states.log(Severity::kWarning,
                     fmt::format("discarded a frame ({}): {}", name_of(reason), detail));
}

void Engine::start_scan(ScanStart const& start) {
  parts_->inbox.push({start, parts_->options.clock->now()});
}

void Engine::end_scan(ScanEnd const& end) {
  parts_->inbox.push({end, parts_->options.clock->now()});
}

void Engine::restore_reference(Frame const& frame, WallTime time) {
  std::size_t const bytes = frame.header.format.bytes();
  auto const pixels = parts_->staging->take_within(
      bytes, staging_limit(parts_->staging_bytes, bytes), parts_->options.staging_wait);
  if (!pixels) fail(ErrorCode::kResourceExhausted, "there is no staging buffer for a reference");
  std::memcpy(pixels.get(), frame.pixels.get(), bytes);
  parts_->inbox.push({RestoredReference{parts_->arrival_of({frame.header, pixels}, 0, time)},
                      parts_->options.clock->now()});
}

void Engine::catch_up() {
  auto promise = std::make_shared<std::promise<void>>();
  std::future<void> const passed = promise->get_future();
  parts_->inbox.push({Marker{std::move(promise)}, parts_->options.clock->now()});
  if (!parts_->options.threads) parts_->run_ingest();
  Instant const deadline = Clock().now() + 10s;
  while (!parts_->stopping && Clock().now() < deadline &&
         passed.wait_for(50ms) == std::future_status::timeout) {
  }
}

EngineStatus Engine::status() const {
  PublishedStates::Contents const contents = parts_->states.read();
  EngineStatus status = contents.announced->status;
  parts_->inbox.add_counts(status.frames);
  CoverageGauge::Reading const reading = parts_->coverage.of(contents.announced);
  status.window.coverage = reading.helix ? reading.helix->coverage : reading.coverage;
  if (reading.helix && status.resolved) resolve_helix(*reading.helix, *status.resolved);
  if (status.not_ready.empty()) status.not_ready = reading.not_ready;
  status.warnings.insert(status.warnings.end(), reading.warnings.begin(), reading.warnings.end());
  status.calibration.clamped_pixels = contents.clamped_pixels;
  status.fault = contents.fault;
  status.stalled_for = parts_->inbox.stalled_for();
  for (auto const& backend : parts_->devices) {
    status.shards.push_back({backend->info(), backend->memory()});
  }
  for (auto const& [shard, clamped_pixels] : parts_->lockstep.reports()) {
    status.shards.push_back(shard);
    status.calibration.clamped_pixels += clamped_pixels;
  }
  PinnedPool::Census const staging = parts_->staging->census();
  status.staging_buffers = staging.total;
  status.staging_buffers_free = staging.free;
  status.watched_slices = parts_->slices.watches();
  status.history = parts_->history->status();
  status.watched_volumes = parts_->volumes.count();
  status.running_jobs = parts_->jobs.running();
  status.named_snapshots = static_cast<int>(parts_->shelf.list().size());
  return status;
}

std::shared_ptr<Revision const> Engine::settings() const { return parts_->inbox.revision(); }

std::shared_ptr<Revision const> Engine::update_settings(std::function<void(Settings&)> const& edit,
                                                        bool dry_run, SettingsOrigin origin) {
  std::scoped_lock const lock(parts_->settings_mutex);
  parts_->states.require_running();
  auto before = settings();
  auto const revision = std::make_shared<Revision>(Revision{before->number + 1, before->settings});
  edit(revision->settings);
  revision->settings.user_steps = before->settings.user_steps;
  if (revision->settings == before->settings) return before;
  follow_axis(*before, *revision);
  validate_for_stream(revision->settings);
  require_effect_of_changes(before->settings, revision->settings);
  parts_->require_fit(revision);
  if (dry_run) return revision;

  parts_->past->changes().note(*before, *revision, origin);
  parts_->put_in_force(revision);
  return revision;
}

std::shared_ptr<Snapshot const> Engine::snapshot() {
  parts_->axis.settle();
  return parts_->on_device([&] { return parts_->current()->snapshot(); });
}

std::shared_ptr<Snapshot const> Engine::half_turn(std::uint64_t number,
                                                  VolumeRequest const* volume) {
  parts_->current();
  return parts_->on_device([&] { return parts_->past->make(number, volume); });
}

std::vector<HeldHalfTurn> Engine::half_turns() const { return parts_->past->list(); }

std::unique_ptr<VolumeWatch> Engine::watch_volumes(WatchRequest request) {
  parts_->states.require_running();
  auto const state = parts_->states.read().announced;
  std::uint64_t const next = state->status.window.completed_spans;
  request.start = request.start.value_or(next);
  if (request.start >= next && state->status.resolved) {
    box_of(request.volume, state->status.resolved->volume.grid.shape);
  }
  return parts_->volumes.open(request);
}

std::shared_ptr<Backend> const& Engine::backend() const { return parts_->backend; }

std::shared_ptr<cluster::Crew> const& Engine::crew() const { return parts_->options.crew; }

std::shared_ptr<PinnedPool> const& Engine::staging() const { return parts_->staging; }

AxisResult Engine::find_axis(OpenPoints open) {
  auto const state = parts_->current();
  if (state->refusal) throw Error(*state->refusal);
  return parts_->render(
      [&](Renderer& renderer) { return search_axis(state->window(), renderer, open); });
}

std::optional<AxisTracking> Engine::axis_tracking() const { return parts_->axis.status(); }

NamedSnapshot Engine::create_snapshot(std::string name) {
  parts_->axis.settle();
  auto const state = parts_->current();
  auto snapshot = parts_->on_device([&] {
    auto const plain = state->snapshot();
    return is_solver(plain->resolved.volume.method) && !plain->resolved.volume.helix
               ? measured_snapshot(state->window(), *plain, {}, state->reserved_bytes)
               : plain;
  });
  ShardLayout const& layout = *state->layout();
  std::size_t const views =
      std::max(layout.span_views(state->views_per_degree), snapshot->slots.size());
  std::size_t const slots = layout.plan(views).max_view_slots;
  std::size_t const window = views * layout.needs.spans + layout.needs.spare;
  return parts_->shelf.put({std::move(name), std::move(snapshot)}, slots - std::min(slots, window),
                           layout.needs.view_slot);
}

NamedSnapshot Engine::find_snapshot(std::string const& name) const {
  return parts_->shelf.find(name);
}

void Engine::delete_snapshot(std::string const& name) { parts_->shelf.remove(name); }

std::vector<NamedSnapshot> Engine::named_snapshots() const { return parts_->shelf.list(); }

Image Engine::slice(SliceRequest const& request, std::shared_ptr<Snapshot const> snapshot,
                    std::function<void()> const& check) {
  validate(request);
  parts_->states.require_running();
  if (!snapshot) {
    parts_->axis.settle();
    snapshot = parts_->on_device([&] { return snapshot_for(request, *parts_->current()); });
  }
  Plane const plane = plane_of(request, snapshot->resolved.volume.grid.shape);
  require_room_for_slice(*snapshot, plane, parts_->states.read().announced->reserved_bytes);
  Image image = draw_in_bands(*snapshot, plane, [&](Plane const& band) {
    if (check) check();
    return parts_->render([&](Renderer& renderer) {
      Canvas canvas;
      return renderer.draw(canvas, snapshot, band);
    });
  });
  return encode(std::move(image), request.encoding, snapshot->resolved.volume.dtype);
}

std::unique_ptr<SliceWatch> Engine::watch_slice(SliceRequest const& request,
                                                std::function<void()> notify) {
  validate(request);
  parts_->axis.settle();
  parts_->current();  // So that not even the first image is from before this call.
  return parts_->slices.watch(request, std::move(notify));
}

Image Engine::latest_frame(FrameType type, Encoding const& encoding) {
  validate(encoding);
  auto const state = parts_->current();
  FrameSet const& latest = state->latest.at(static_cast<std::size_t>(type));
  if (latest.frames.empty()) {
    fail(ErrorCode::kFailedPrecondition, "no data yet: no {} has been accepted",
         std::array{"projection", "flat", "dark"}.at(static_cast<std::size_t>(type)));
  }
  FrameFormat const& format = latest.layout->format;
  return encode(
      parts_->render([&](Renderer& renderer) { return renderer.raw_rows(latest, 0, format.rows); }),
      encoding, format.dtype);
}

Image Engine::sinogram(std::optional<int> row, Encoding const& encoding) {
  validate(encoding);
  auto const state = parts_->current();
  FrameSet const& window = state->window();
  if (window.frames.empty()) {
    fail(ErrorCode::kFailedPrecondition, "no data yet: the window holds no projection");
  }
  FrameFormat const& format = window.layout->format;
  int const index = row.value_or(format.rows / 2);
  if (index < 0 || index >= format.rows) {
    fail(ErrorCode::kInvalidArgument, "row is {}, but the detector has 0 to {}", index,
         format.rows - 1);
  }
  Image image =
      parts_->render([&](Renderer& renderer) { return renderer.raw_rows(window, index, 1); });
  image.provenance.coverage = window.coverage();
  return encode(std::move(image), encoding, format.dtype);
}

std::shared_ptr<Job> Engine::start_volume(VolumeRequest const& request,
                                          std::shared_ptr<VolumeSink> sink,
                                          std::shared_ptr<Snapshot const> snapshot) {
  if (!sink) fail(ErrorCode::kInvalidArgument, "a volume job needs a sink");
  parts_->states.require_running();
  std::shared_ptr<WindowState const> state;
  if (!snapshot) {
    parts_->axis.settle();
    state = parts_->current();
    snapshot = parts_->on_device([&] { return state->snapshot(); });
    if (!is_solver(method_for(request, snapshot->resolved))) state.reset();
  }
  if (snapshot->resolved.volume.helix) require_tall_method(method_for(request, snapshot->resolved));
  auto const plan = [&] {
    std::size_t const reserved = parts_->states.read().announced->reserved_bytes;
    Measuring const measuring{request.box, method_for(request, snapshot->resolved)};
    if (state) snapshot = measured_snapshot(state->window(), *snapshot, measuring, reserved);
    state.reset();
    VolumeRequest ranged = request;
    if (lacks_value_range(request)) {
      if (is_solver(method_for(request, snapshot->resolved))) {
        fail(ErrorCode::kInvalidArgument, "a solver's volume of {} needs a value-range",
             name_of(*request.dtype));
      }
      ranged.value_range = find_value_range(snapshot, request, /*series=*/false, *parts_->results,
                                            reserved, [&] { parts_->states.require_running(); });
    }
    return std::make_unique<VolumeStream>(std::move(snapshot), ranged, *parts_->results, reserved,
                                          parts_->warm_start);
  };
  return parts_->on_device([&] { return parts_->jobs.start(plan, std::move(sink)); });
}

std::shared_ptr<Job> Engine::find_job(std::uint64_t id) const { return parts_->jobs.find(id); }

std::vector<std::shared_ptr<Job>> Engine::jobs() const { return parts_->jobs.list(); }

std::unique_ptr<SpanWatch> Engine::watch_spans(int backlog) {
  return parts_->subscribers.watch_spans(backlog);
}

std::unique_ptr<FrameTap> Engine::tap_frames(std::size_t max_bytes) {
  return parts_->subscribers.tap_frames(parts_->staging, max_bytes);
}

}  // namespace halfturn
