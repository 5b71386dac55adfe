#pragma once

#include <memory>
#include <vector>

#include "pipeline/live/engine.h"
#include "pipeline/sim/phantom.h"
#include "pipeline/sim/simulator.h"
#include "pipeline/steering/monitor_set.h"
#include "tests/support/wire_delivery.h"

namespace halfturn::testing {

/// A ball that is there from some time on. Its place is in unbinned voxels of the uncropped volume.
inline Ellipsoid ball_at(DetectorGeometry const& detector, VoxelPoint centre, double radius,
                         double change_per_pixel, double from_half_turn) {
  double const middle = (detector.columns - 1) / 2.0;
  return {detector.to_mm({centre.column - middle, middle - centre.row, centre.slice}),
          detector.pixel_mm * Vec3{radius, radius, radius}, change_per_pixel / detector.pixel_mm, 0,
          from_half_turn};
}

/// `still_phantom`, and more.
inline std::shared_ptr<Phantom> still_phantom_with(DetectorGeometry const& detector,
                                                   std::vector<Ellipsoid> const& changes) {
  std::vector<Ellipsoid> bodies = still_phantom(detector).bodies();
  bodies.insert(bodies.end(), changes.begin(), changes.end());
  return std::make_shared<Phantom>(std::move(bodies));
}

/// Trials put the axis in the wrong place on purpose, and a search would mend that.
inline Settings with_axis_held(Settings settings) {
  settings.axis_mode = AxisMode::kManual;
  return settings;
}

/// An engine with monitors, on the caller's thread, so that every half-turn is compared.
class MonitorTrial {
 public:
  explicit MonitorTrial(std::vector<std::shared_ptr<Backend>> backends,
                        Settings const& settings = {})
      : engine({.backends = std::move(backends),
                .settings = with_axis_held(settings),
                .history_bytes = 0,
                .clock = clock_,
                .threads = false}) {}

  void send(FeedItem const& item) {
    deliver(item, engine);
    clock_->advance(std::chrono::milliseconds(2));
    step();
  }

  void run(FrameFeed& feed) {
    while (auto const item = feed.next()) send(*item);
    settle();
  }

  /// As if the stream had paused.
  void settle() {
    clock_->advance(std::chrono::seconds(1));
    step();
  }

  std::vector<Event> events_of(EventKind kind) const {
    std::vector<Event> chosen = events;
    std::erase_if(chosen, [&](Event const& event) { return event.kind != kind; });
    return chosen;
  }

 private:
  void step() {
    engine.step();
    while (auto const span = spans_->next({})) {
      monitors.process(*span->snapshot, engine.status().calibration.flat_time);
    }
  }

  std::shared_ptr<FakeClock> clock_ = std::make_shared<FakeClock>();

 public:
  Engine engine;
  std::vector<Event> events;
  std::vector<SeriesSample> samples;
  MonitorSet monitors{{[this](Event const& event) { events.push_back(event); },
                       [this](SeriesSample const& sample) { samples.push_back(sample); }}};

 private:
  std::unique_ptr<SpanWatch> spans_ = engine.watch_spans(4);
};

}  // namespace halfturn::testing
