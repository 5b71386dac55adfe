#include "clients/cli/streams/stream_options.h"

#include <algorithm>

#include "clients/cli/files/stored_scan.h"
#include "pipeline/core/error.h"
#include "pipeline/io/tables/text_table.h"

namespace halfturn::cli {
namespace {

constexpr char const* kLabelGroup = "Frames without labels";
constexpr int kRecast3dPort = 5555;

std::shared_ptr<ScanReader const> read_references(Arguments const& arguments, std::string_view flag,
                                                  FrameType type) {
  if (!arguments.has(flag)) return nullptr;
  std::shared_ptr<ScanReader const> reader = open_references(arguments.text(flag), type);
  for (std::string const& note : reader->info().notes) print_note(note);
  return reader;
}

void require_with(Arguments const& arguments, std::string_view flag, std::string_view needed) {
  if (arguments.has(flag) && !arguments.has(needed)) {
    fail(ErrorCode::kInvalidArgument, "{} needs {}", arguments.label(flag), needed);
  }
}

}  // namespace

Options source_options() {
  return {
      {.name = "--socket",
       .help = "The ZeroMQ socket. pull takes its frames away from any other receiver, such as "
               "a file writer. rep is for TomoPackets that expect replies.",
       .fallback = "sub",
       .choices = {kReceiverSocketNames.begin(), kReceiverSocketNames.end()}},
      {.name = "--source-bind", .help = "Binds the endpoints, for senders that connect."},
      {.name = "--protocol",
       .help = "How frames are encoded. auto tells from each message.",
       .fallback = "auto",
       .choices = {kProtocolNames.begin(), kProtocolNames.end()}},
      {.name = "--type-field",
       .value = "NAME",
       .help = "The header's field or attribute that says dark, flat or projection, in words or "
               "as 0, 1 or 2.",
       .group = kLabelGroup},
      {.name = "--angle-field",
       .value = "NAME",
       .help = "The one that has the angle in degrees.",
       .group = kLabelGroup}};
}

ZmqSourceOptions read_source(Arguments const& arguments, std::string const& endpoint) {
  auto const* socket = std::ranges::find(kReceiverSocketNames, arguments.text("--socket"));
  return {.endpoint = endpoint,
          .socket = static_cast<SocketKind>(socket - kReceiverSocketNames.begin()),
          .bind = arguments.has("--source-bind"),
          .protocol = arguments.text("--protocol"),
          .fields = {arguments.text_or_empty("--type-field"),
                     arguments.text_or_empty("--angle-field")}};
}

Option first_frame_option() {
  return {"--first-frame", "NUMBER",
          "The sender's number for the plan's first frame, or without a plan for the first "
          "projection. Default: with a plan, that of the first frame to arrive; else 0."};
}

std::optional<std::uint64_t> read_first_frame(Arguments const& arguments) {
  if (!arguments.has("--first-frame")) return std::nullopt;
  return arguments.large_integer("--first-frame");
}

Option angle_unit_option() {
  return {.name = "--angle-unit",
          .help = "The table's. Default: what its heading or its values show.",
          .choices = {"degrees", "radians"}};
}

std::vector<double> read_angles(Arguments const& arguments, std::string_view name) {
  std::vector<std::string> notes;
  auto angles =
      read_angle_table(arguments.text(name), notes, arguments.text_or_empty("--angle-unit"));
  for (std::string const& note : notes) print_note(note);
  return angles;
}

Options intake_options() {
  Options const options{
      {"--scan-plan", "PLAN",
       "The order of a scan's frames, such as '10 darks, 20 flats, projections'."},
      first_frame_option(),
      {"--angle-table", "FILE", "A text file with the angle of each of a scan's projections."},
      angle_unit_option(),
      {"--flat-file-name", "FILE",
       "Flats to use until the stream brings some: a stored scan, or TIFF files."},
      {"--dark-file-name", "FILE", "Likewise for darks."}};
  return in_group(kLabelGroup, options);
}

server::IntakeOptions read_intake(Arguments const& arguments) {
  require_with(arguments, "--angle-unit", "--angle-table");
  server::IntakeOptions options{
      .plan = ScanPlan(arguments.text_or_empty("--scan-plan")),
      .first_frame = read_first_frame(arguments),
      .darks = read_references(arguments, "--dark-file-name", FrameType::kDark),
      .flats = read_references(arguments, "--flat-file-name", FrameType::kFlat)};
  if (arguments.has("--angle-table")) {
    options.angles = AngleTable(read_angles(arguments, "--angle-table"));
  }
  return options;
}

Options compat_options() {
  Options const options{
      {"--recastx", "HOST:PORT", "Serves RECASTX's GUI here. Its usual port is 9971."},
      {"--recastx-control", "",
       "Lets that GUI change the binning, axis, filter, window mode and angle step. Each start "
       "then replaces them with its own."},
      {"--recast3d", "HOST[:PORT]",
       "Acts as the reconstruction server of the RECAST3D viewer there. Default port: 5555."}};
  return in_group("Other viewers", options);
}

server::CompatOptions read_compat(Arguments const& arguments) {
  require_with(arguments, "--recastx-control", "--recastx");
  server::CompatOptions options{.recastx_control = arguments.has("--recastx-control")};
  if (arguments.has("--recastx")) {
    std::string const label = arguments.label("--recastx");
    options.recastx = server::parse_address(label, arguments.text("--recastx"));
    if (!options.recastx->is_loopback() && !arguments.has("--insecure")) {
      fail(ErrorCode::kInvalidArgument,
           "{} {} would let anyone on the network in, since that GUI knows neither tokens nor TLS: "
           "add --insecure to accept that",
           label, arguments.text("--recastx"));
    }
  }
  if (arguments.has("--recast3d")) {
    std::string viewer = arguments.text("--recast3d");
    bool const has_port = viewer.find_first_not_of("0123456789") == std::string::npos ||
                          (viewer.find(':') != std::string::npos && !viewer.ends_with(']'));
    if (!has_port) viewer += fmt::format(":{}", kRecast3dPort);
    options.recast3d = server::parse_address(arguments.label("--recast3d"), viewer);
    if (options.recast3d->port == 0 || options.recast3d->port == 65535) {
      arguments.refuse("--recast3d", "a host with a port from 1 to 65534");
    }
  }
  return options;
}

}  // namespace halfturn::cli
