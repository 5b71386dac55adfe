#include "clients/cli/daemon/load_watcher.h"

#include <fmt/core.h>

#include "clients/cpp/steering_client.h"

namespace halfturn::cli {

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
