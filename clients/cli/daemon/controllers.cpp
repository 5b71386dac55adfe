#include "clients/cli/daemon/controllers.h"

#include <fmt/core.h>

#include <algorithm>

#include "clients/cpp/client.h"
#include "clients/cpp/steering_client.h"

namespace halfturn::cli {
namespace {

constexpr char const* kMonitor = "pores";
constexpr double kZoomedDegrees = 3 * 180;

/// Moves the instrument, and tells the daemon the pixel size that goes with its lens.
MicroscopeState go_to(client::Client const& daemon, Microscope& microscope,
                      MicroscopePose const& pose) {
  MicroscopeState const state = microscope.go_to(pose);
  v1::UpdateSettingsRequest request;
  request.mutable_settings()->set_pixel_size(state.pixel_size_um);
  request.mutable_update_mask()->add_paths("pixel_size");
  daemon.update_settings(request);
  return state;
}

v1::Event next_change(client::SteeringClient const& steering, std::uint64_t from,
                      std::int64_t scan) {
  v1::WatchEventsRequest request;
  request.set_from_number(from);
  v1::Event change;
  steering.watch_events(request, [&](v1::Event const& event) {
    change = event;
    return event.kind() != "change" || event.monitor() != kMonitor || event.after().scan() != scan;
  });
  return change;
}

}  // namespace

void run_zoom_controller(client::Connection const& connection, Microscope& microscope,
                         std::function<void(std::string const&)> const& say) {
  client::Client const daemon(connection);
  client::SteeringClient const steering(connection);
  v1::Monitor monitor;
  monitor.set_name(kMonitor);
  monitor.set_sign(v1::SIGN_EMPTIER);
  std::uint64_t from = steering.create_monitor(monitor).next_event();

  for (MicroscopeState overview = microscope.state();;) {
    say("Watching the whole sample for a pore to drain.");
    v1::Event const event = next_change(steering, from, overview.scan);
    from = event.number() + 1;
    say(fmt::format("Event {}: {}.", event.number(), event.message()));

    v1::Region const& pore = event.regions(0);
    Vec3 const move{pore.stage_move_mm().x(), pore.stage_move_mm().y(), pore.stage_move_mm().z()};
    double const zoom = std::clamp(pore.magnification(), 1.5, Microscope::kMaxMagnification);
    MicroscopeState const close_up =
        go_to(daemon, microscope, {overview.pose.stage_mm + move, zoom});
    say(fmt::format("Moved the stage by ({:.3f}, {:.3f}, {:.3f}) mm and zoomed in {:.1f} times.",
                    move.x, move.y, move.z, zoom));

    daemon.watch_status({}, [&](v1::Status const& status) {
      return status.scan() < close_up.scan || status.window().last_angle() < kZoomedDegrees;
    });
    say(fmt::format("Scan {} showed the pore with voxels of {:.2f} um.", close_up.scan,
                    close_up.pixel_size_um));
    overview = go_to(daemon, microscope, overview.pose);
  }
}

void run_load_watcher(client::Connection const& connection,
                      std::function<void(std::string const&)> const& say) {
  client::SteeringClient const steering(connection);
  v1::Monitor monitor;
  monitor.set_name("load");
  v1::Limit& limit = *monitor.add_limits();
  limit.set_statistic(v1::STATISTIC_STRAIN);
  limit.set_above(0.02);
  v1::WatchEventsRequest request;
  request.set_from_number(steering.create_monitor(monitor).next_event());
  say("Following the sample's motion, and watching for what that does not explain.");
  steering.watch_events(request, [&](v1::Event const& event) {
    say(fmt::format("Event {}: {}.", event.number(), event.message()));
    return true;
  });
}

}  // namespace halfturn::cli
