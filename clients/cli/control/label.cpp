#include <fmt/core.h>

#include "clients/cli/commands.h"
#include "clients/cli/options.h"
#include "clients/cli/streams/stream_options.h"
#include "clients/cpp/call.h"
#include "halfturn/v1/labelling.grpc.pb.h"

namespace halfturn::cli {
namespace {

using Stub = v1::LabellingService::Stub;

void print(v1::Labelling const& labelling) {
  fmt::print("Scan plan:    {}\n", labelling.scan_plan().empty() ? "none" : labelling.scan_plan());
  fmt::print("Angle table:  {}\n",
             labelling.angles() == 0 ? "none" : fmt::format("{} angles", labelling.angles()));
  fmt::print("Declared:     {} darks and flats yet to come\n", labelling.pending_frames());
}

Command declare_command(std::string const& name, v1::FrameType type) {
  Options const own{{.name = "COUNT", .help = "How many.", .required = true}};
  return {.name = name,
          .summary = fmt::format("Take the next frames for {}.", name),
          .options = join({own, server_options()}),
          .run = [type](Arguments const& arguments) {
            v1::LabelFramesRequest request;
            request.set_frame_type(type);
            request.set_count(arguments.integer("COUNT", 1));
            print(client::unary(connect(arguments), &Stub::LabelFrames, request).labelling());
          }};
}

void set_plan(Arguments const& arguments) {
  v1::SetScanPlanRequest request;
  request.set_scan_plan(arguments.text("PLAN"));
  if (auto const first = read_first_frame(arguments)) request.set_first_frame(*first);
  print(client::unary(connect(arguments), &Stub::SetScanPlan, request).labelling());
}

void set_angles(Arguments const& arguments) {
  std::vector<double> const angles = read_angles(arguments, "FILE");
  v1::SetAngleTableRequest request;
  request.mutable_angles()->Add(angles.begin(), angles.end());
  print(client::unary(connect(arguments), &Stub::SetAngleTable, request).labelling());
}

void clear(Arguments const& arguments) {
  client::Connection const daemon = connect(arguments);
  client::unary(daemon, &Stub::SetScanPlan, {});
  print(client::unary(daemon, &Stub::SetAngleTable, {}).labelling());
}

void show(Arguments const& arguments) {
  print(client::unary(connect(arguments), &Stub::GetLabelling, {}).labelling());
}

}  // namespace

Command label_command() {
  Options const plan{
      {.name = "PLAN", .help = "Such as '10 darks, 20 flats, projections'.", .required = true},
      first_frame_option()};
  Options const angles{
      {.name = "FILE", .help = "A text file with each projection's angle.", .required = true},
      angle_unit_option()};
  return {.name = "label",
          .summary = "Say what the coming frames are, where their stream does not.",
          .details = "Example: halfturn label flats 20",
          .subcommands = {
              declare_command("darks", v1::FRAME_TYPE_DARK),
              declare_command("flats", v1::FRAME_TYPE_FLAT),
              {.name = "plan",
               .summary = "Count frames against a scan plan, from the next one.",
               .options = join({plan, server_options()}),
               .run = set_plan},
              {.name = "angles",
               .summary = "Take the projections' angles from a table.",
               .options = join({angles, server_options()}),
               .run = set_angles},
              {.name = "clear",
               .summary = "Forget the plan, the table and the declared frames.",
               .options = server_options(),
               .run = clear},
              {.name = "show", .summary = "Show them.", .options = server_options(), .run = show}}};
}

}  // namespace halfturn::cli
