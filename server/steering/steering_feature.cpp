#include <array>
#include <atomic>
#include <mutex>

#include "halfturn/v1/status.pb.h"
#include "pipeline/core/error.h"
#include "pipeline/recording/event_log.h"
#include "pipeline/recording/recorder.h"
#include "pipeline/steering/monitor_stage.h"
#include "server/data_dir.h"
#include "server/features.h"
#include "server/log.h"
#include "server/metrics/metrics.h"
#include "server/rpc/convert.h"
#include "server/state/formats.h"
#include "server/steering/messages.h"
#include "server/steering/services.h"

namespace halfturn::server {
namespace {

constexpr double kDefaultCaptureAfterSeconds = 1;

void log_recording(RecordingStatus const& status) {
  if (status.state == RecordingState::kFailed) {
    log(Severity::kError, fmt::format("the recording {} failed: {}", status.name, status.error));
  } else {
    log(Severity::kInfo,
        fmt::format("the recording {} ended with {} projections", status.name, status.frames));
  }
}

class Steering final : public Feature {
 public:
  Steering(FeatureContext const& context, RecorderOptions const& options)
      : log_(context.data_dir.path().empty() ? "" : context.data_dir.path() / kEventsFolder),
        recorder_(context.data_dir.path().empty()
                      ? nullptr
                      : std::make_unique<Recorder>(context.engine, context.data_dir.path(), options,
                                                   log_recording)),
        monitors_(context.engine, [this](Event const& event) { raise(event); }),
        values_(monitors_.series(), [this](Event const& event) { raise(event); }),
        steering_(make_steering_service(
            {monitors_, values_, log_, [this](Event const& event) { return raise(event); },
             recorder_.get()},
            context.streams, context.state)),
        recording_(make_recording_service(recorder_.get())),
        displacement_(make_displacement_service(context.engine, context.streams)) {
    log(Severity::kInfo,
        recorder_ ? fmt::format("events and recordings are written to {}; the next event is {}",
                                context.data_dir.path().string(), log_.next_number())
                  : "without --data-dir, events are kept only in memory and nothing is recorded");
    for (std::string const& damage : log_.damage()) log(Severity::kWarning, damage);
    if (!recorder_) return;
    Engine& engine = context.engine;
    context.state.restore(kReferencesFile, [&](std::filesystem::path const& path) {
      restore_references(path, engine);
    });
    references_.emplace(context.state, kReferencesFile,
                        [this] { return references_contents(recorder_->references()); });
  }

  std::vector<grpc::Service*> services() override {
    return {steering_.get(), recording_.get(), displacement_.get()};
  }

  void add_status(v1::Status& status) const override {
    for (MonitorStatus const& monitor : monitors_.statuses()) {
      if (monitor.error.empty()) continue;
      status.add_warnings(
          fmt::format("the monitor {} {}: {}", monitor.spec.name,
                      monitor.state == MonitorState::kFailed ? "cannot work" : "is not comparing",
                      monitor.error));
    }
    if (std::string const error = log_.error(); !error.empty()) {
      status.add_warnings("events are not reaching the disk: " + error);
    }
    if (!recorder_) return;
    std::vector<RecordingStatus> const recordings = recorder_->status().recordings;
    for (RecordingStatus const& recording : recordings) {
      // Trouble stays on show until a later recording has ended.
      bool const superseded = std::any_of(
          &recording + 1, recordings.data() + recordings.size(),
          [](RecordingStatus const& later) { return later.state != RecordingState::kRecording; });
      if (superseded && recording.state != RecordingState::kRecording) continue;
      if (recording.state == RecordingState::kFailed) {
        status.add_warnings(
            fmt::format("the recording {} failed: {}", recording.name, recording.error));
      } else if (recording.dropped_frames > 0) {
        status.add_warnings(fmt::format("the recording {} lacks {} frames: the disk is too slow",
                                        recording.name, recording.dropped_frames));
      }
    }
  }

  void add_metrics(Metrics& metrics) const override {
    for (std::size_t kind = 0; kind < events_.size(); ++kind) {
      metrics.counter("events_total", "Events raised, by kind.", events_[kind],
                      {{"kind", std::string(kEventKindNames[kind])}});
    }
    metrics.histogram("event_latency_seconds",
                      "From the last frame of a half-turn to its change event.", latency_);
    metrics.gauge("event_log_failing", "1 while events cannot be written to disk.",
                  log_.error().empty() ? 0 : 1);
    add_monitor_metrics(metrics);
    for (SeriesSample const& sample : values_.latest()) {
      metrics.gauge("published_value", "The latest value that a client published under this name.",
                    sample.value.value(), {{"name", sample.monitor}});
    }

    RecorderStatus const status = recorder_ ? recorder_->status() : RecorderStatus{};
    metrics.gauge(
        "recordings_running", "Recordings in progress.",
        std::ranges::count(status.recordings, RecordingState::kRecording, &RecordingStatus::state));
    metrics.counter("recorded_frames_total", "Projections written to recordings.", status.frames);
    metrics.counter("recorded_bytes_total", "Pixels written to recordings.", status.bytes);
    metrics.counter("recording_dropped_frames_total",
                    "Frames that recordings lack because the disk was too slow.",
                    status.dropped_frames);
    metrics.counter("recording_failures_total", "Recordings that failed or could not start.",
                    status.failures + refused_captures_);
    metrics.gauge("recording_history_seconds", "How far back a recording could begin.",
                  status.history_s);
  }

  void stop() override {
    monitors_.stop();
    if (recorder_) recorder_->close();
  }

 private:
  /// Labels are bounded by the limit on monitors, and go when their monitor does.
  void add_monitor_metrics(Metrics& metrics) const {
    std::vector<MonitorStatus> const statuses = monitors_.statuses();
    metrics.gauge("monitors", "Monitors that exist.", statuses.size());
    for (MonitorStatus const& status : statuses) {
      Metrics::Labels const labels{{"monitor", status.spec.name}};
      metrics.gauge("monitor_armed", "1 while the monitor has a baseline.",
                    status.state == MonitorState::kArmed ? 1 : 0, labels);
      metrics.counter("monitor_comparisons_total", "Half-turns compared.", status.comparisons,
                      labels);
      metrics.counter("monitor_skipped_total", "Half-turns skipped for lack of time.",
                      status.skipped, labels);
      if (!status.latest) continue;
      metrics.gauge("monitor_mean", "Mean attenuation in the monitor's region.",
                    status.latest->mean, labels);
      metrics.gauge("monitor_spread", "Standard deviation of the attenuation in the region.",
                    status.latest->spread, labels);
      if (status.latest->shift_px) {
        metrics.gauge("monitor_shift_pixels", "How far the region's material has moved.",
                      length(*status.latest->shift_px), labels);
        metrics.gauge("monitor_strain_ratio", "The largest principal strain in the region.",
                      *status.latest->strain, labels);
      }
      if (!status.latest->fraction_below) continue;
      metrics.gauge("monitor_fraction_below", "Share of the region that is below the level.",
                    *status.latest->fraction_below, labels);
    }
  }

  v1::Event raise(Event const& event) {
    std::scoped_lock const lock(raising_);
    WallTime const now = std::chrono::system_clock::now();
    v1::Event message = to_proto(event);
    message.set_number(log_.next_number());
    *message.mutable_time() = to_proto(now);
    if (event.capture) capture(event, message);
    ++events_.at(static_cast<std::size_t>(event.kind));
    if (event.kind == EventKind::kChange) latency_.observe(now - event.after->last_frame_time);
    log_.append(message.SerializeAsString());
    bool const trouble = event.kind == EventKind::kSkipped || event.kind == EventKind::kError;
    log(trouble ? Severity::kWarning : Severity::kInfo,
        fmt::format("event {}: {}{}{}", message.number(), event.monitor,
                    event.monitor.empty() ? "" : ": ", message.message()));
    return message;
  }

  void capture(Event const& event, v1::Event& message) {
    WallTime const trigger = event.after->last_frame_time;
    RecordingRequest request{
        .name = fmt::format("{}_{}_event{}", file_stamp(trigger), event.monitor, message.number()),
        .trigger = trigger,
        .before_s = event.capture->before_s,
        .after_s = event.capture->after_s.value_or(kDefaultCaptureAfterSeconds)};
    try {
      message.set_recording(recorder_->first_path(request.name));
      request.event = {message.number(),
                       json_of(message, fmt::format("event {}", message.number())), event.before,
                       *event.after};
      recorder_->start(request);
    } catch (Error const& error) {
      ++refused_captures_;
      message.clear_recording();
      message.set_message(fmt::format("{}; not recorded: {}", event.message, error.what()));
    }
  }

  std::array<std::atomic<std::uint64_t>, kEventKindNames.size()> events_{};
  std::atomic<std::uint64_t> refused_captures_ = 0;
  LatencyHistogram latency_;
  std::mutex raising_;  ///< While it is held, the log's next number is that of the holder's event.
  EventLog log_;
  std::unique_ptr<Recorder> recorder_;
  MonitorStage monitors_;
  PublishedValues values_;
  std::unique_ptr<grpc::Service> steering_;
  std::unique_ptr<grpc::Service> recording_;
  std::unique_ptr<grpc::Service> displacement_;
  std::optional<StateFolder::Keeper> references_;
};

}  // namespace

std::unique_ptr<Feature> make_steering_feature(FeatureContext const& context,
                                               RecorderOptions const& options) {
  return std::make_unique<Steering>(context, options);
}

}  // namespace halfturn::server
