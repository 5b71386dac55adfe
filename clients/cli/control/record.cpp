#include <fmt/core.h>

#include "clients/cli/commands.h"
#include "clients/cli/json.h"
#include "clients/cli/options.h"
#include "clients/cpp/steering_client.h"
#include "pipeline/core/error.h"

namespace halfturn::cli {
namespace {

void print_recording(v1::Recording const& recording) {
  fmt::print("{}: {}, {} projections, {}", recording.name(), recording.state(), recording.frames(),
             format_bytes(static_cast<double>(recording.bytes())));
  if (recording.dropped_frames() > 0) fmt::print(", {} frames dropped", recording.dropped_frames());
  if (!recording.error().empty()) fmt::print(": {}", recording.error());
  fmt::print("{}\n", recording.paths().empty() ? "; no file" : "");
  for (std::string const& path : recording.paths()) fmt::print("  {}\n", path);
}

template <class Response>
void print_recordings(Arguments const& arguments, Response const& response) {
  if (arguments.has("--json")) {
    fmt::print("{}\n", to_json(response));
    return;
  }
  if (response.recordings().empty()) fmt::print("There are no recordings.\n");
  for (v1::Recording const& recording : response.recordings()) print_recording(recording);
}

void start(Arguments const& arguments) {
  v1::StartRecordingRequest request;
  request.set_name(arguments.text_or_empty("NAME"));
  request.set_before(arguments.number("--before", 0));
  if (arguments.has("--after")) request.set_after(arguments.number("--after", 0));
  auto const response = client::SteeringClient(connect(arguments)).start_recording(request);
  fmt::print("{}\n",
             arguments.has("--json") ? to_json(response) : "Recording to " + response.path());
}

void stop(Arguments const& arguments) {
  auto const response =
      client::SteeringClient(connect(arguments)).stop_recording(arguments.text_or_empty("NAME"));
  print_recordings(arguments, response);
  for (v1::Recording const& recording : response.recordings()) {
    if (recording.error().empty()) continue;
    fail(ErrorCode::kIo, "the recording {} failed: {}", recording.name(), recording.error());
  }
}

void list(Arguments const& arguments) {
  print_recordings(arguments, client::SteeringClient(connect(arguments)).recordings());
}

}  // namespace

Command record_command() {
  Options const common = join({{{.name = "--json", .help = "Prints JSON."}}, server_options()});
  Options const start_options{
      {.name = "NAME", .help = "The file's name, without '.h5'. Default: the time."},
      {"--before", "SECONDS", "Begins this long ago, as far as frames are still kept.", "0"},
      {"--after", "SECONDS", "Ends after this long. Default: at 'record stop'."}};
  Options const stop_options{{.name = "NAME", .help = "Default: every running recording."}};
  return {.name = "record",
          .summary = "Write raw frames to HDF5 in the daemon's --data-dir, from the past too.",
          .subcommands = {{.name = "start",
                           .summary = "Start a recording.",
                           .details = "Example: halfturn record start burst --before 10 --after 2",
                           .options = join({start_options, common}),
                           .run = start},
                          {.name = "stop",
                           .summary = "End recordings, and wait until their files are closed.",
                           .options = join({stop_options, common}),
                           .run = stop},
                          {.name = "list",
                           .summary = "Show the running and the latest recordings.",
                           .options = common,
                           .run = list}}};
}

}  // namespace halfturn::cli
