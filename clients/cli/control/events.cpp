#include <fmt/chrono.h>

#include <ctime>

#include "clients/cli/commands.h"
#include "clients/cli/json.h"
#include "clients/cli/options.h"
#include "clients/cli/progress.h"
#include "clients/cpp/steering_client.h"
#include "pipeline/core/error.h"

namespace halfturn::cli {
namespace {

std::tm local_time(std::time_t seconds) {
  std::tm parts{};
  localtime_r(&seconds, &parts);
  return parts;
}

std::string event_text(v1::Event const& event) {
  return fmt::format("{:>5}  {:%F %T}  {:<9}  {}{}{}{}", event.number(),
                     local_time(event.time().seconds()), event.kind(), event.monitor(),
                     event.monitor().empty() ? "" : ": ", event.message(),
                     event.recording().empty() ? "" : "; recorded in " + event.recording());
}

void print_events(Arguments const& arguments) {
  if (arguments.has("--new") && arguments.has("--from")) {
    fail(ErrorCode::kInvalidArgument, "give only one of --new and --from");
  }
  v1::WatchEventsRequest request;
  if (!arguments.has("--new")) request.set_from_number(arguments.large_integer("--from"));
  request.set_no_follow(arguments.has("--no-follow"));
  client::SteeringClient(connect(arguments)).watch_events(request, [&](v1::Event const& event) {
    return print_line(arguments.has("--json") ? to_json(event) : event_text(event));
  });
}

}  // namespace

Command events_command() {
  Options const own{
      {.name = "--json", .help = "Prints each event as a line of JSON, without its pictures."},
      {"--from", "N", "The first event's number. 0 is the oldest in the log.", "0"},
      {.name = "--new", .help = "Leaves out the events that are already in the log."},
      {.name = "--no-follow", .help = "Prints what there is, and exits."}};
  return {.name = "events",
          .summary = "Print the events that monitors have raised, and follow new ones.",
          .options = join({own, server_options()}),
          .run = print_events};
}

}  // namespace halfturn::cli
