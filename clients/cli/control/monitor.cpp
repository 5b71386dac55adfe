#include "pipeline/steering/monitor.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "clients/cli/commands.h"
#include "clients/cli/json.h"
#include "clients/cli/options.h"
#include "clients/cli/progress.h"
#include "clients/cpp/steering_client.h"
#include "pipeline/core/error.h"
#include "server/rpc/convert.h"

namespace halfturn::cli {
namespace {

Options add_options() {
  Option box = box_option();
  box.help = "A block: its slices, rows and columns. Ends are exclusive.";
  return {
      {.name = "NAME", .help = "Letters, digits, '-', '_' and '.'.", .required = true},
      box,
      {"--cylinder", "ROW,COLUMN,RADIUS", "An upright cylinder."},
      {"--slices", "FIRST,END", "The cylinder's slices. The end is exclusive. Default: all."},
      {"--slice", "Z", "One slice."},
      {"--binning", "B", "Bins by 2^B, beyond the daemon's own binning.", "0"},
      {.name = "--baseline",
       .help = "Compare with the previous turn, or always with the first.",
       .fallback = "previous",
       .choices = {"previous", "pinned"}},
      {.name = "--motion",
       .help =
           "Follow smooth motion and report what it does not explain, or report it as a change.",
       .fallback = "follow",
       .choices = {"follow", "report"}},
      {.name = "--limits-only", .help = "Keeps the series and the limits, and reports no changes."},
      {"--threshold", "SIGMAS",
       "How many times the noise a change must reach. Default: 6 to 8, by the volume's size."},
      {"--min-size", "VOXELS", "Smaller regions are not reported.", "0"},
      {.name = "--sign",
       .help = "Which changes are reported.",
       .fallback = "both",
       .choices = {"both", "denser", "emptier"}},
      {"--hysteresis", "SHARE",
       "A region is news again once it has fallen below this share of the threshold.", "0.5"},
      {"--hold-off", "SECONDS", "After an event, changes go unreported for this long.", "0"},
      {"--level", "ATTENUATION", "The series also gives the fraction of voxels below this."},
      {.name = "--limit",
       .value = "TEST",
       .help = "Raises an event when the series passes a limit, such as 'mean<0.2', 'spread>0.05', "
               "'fraction_below>0.1', 'shift>10' or 'strain>0.02'.",
       .repeated = true},
      {.name = "--record", .help = "Records the frames around each event."},
      {"--record-before", "SECONDS",
       "How long before the event that begins. Default: with the half-turn it was compared with."},
      {"--record-after", "SECONDS", "How long after the event it ends. Default: 1."}};
}

void read_region(Arguments const& arguments, v1::Monitor& monitor) {
  if (arguments.has("--box") + arguments.has("--cylinder") + arguments.has("--slice") > 1) {
    fail(ErrorCode::kInvalidArgument, "give only one of --box, --cylinder and --slice");
  }
  if (arguments.has("--box")) *monitor.mutable_box() = server::to_proto(read_box(arguments));
  if (arguments.has("--slice")) monitor.set_slice(arguments.integer("--slice", 0));
  if (arguments.has("--cylinder")) {
    std::vector<double> const numbers = arguments.numbers("--cylinder", 3);
    monitor.mutable_cylinder()->set_row(numbers[0]);
    monitor.mutable_cylinder()->set_column(numbers[1]);
    monitor.mutable_cylinder()->set_radius(numbers[2]);
  }
  if (!arguments.has("--slices")) return;
  if (!monitor.has_cylinder()) fail(ErrorCode::kInvalidArgument, "--slices needs --cylinder");
  std::vector<int> const slices = arguments.integers("--slices", 2);
  if (slices[0] < 0 || slices[1] <= slices[0]) arguments.refuse("--slices", "a range such as 4,12");
  monitor.mutable_cylinder()->set_first_slice(slices[0]);
  monitor.mutable_cylinder()->set_slices(slices[1] - slices[0]);
}

v1::Limit parse_limit(std::string const& text) {
  std::size_t const sign = std::min(text.find_first_of("<>"), text.size());
  auto const* const name = std::ranges::find(kStatisticNames, text.substr(0, sign));
  char const* const end = text.data() + text.size();
  double value = 0;
  auto const parsed = std::from_chars(std::min(text.data() + sign + 1, end), end, value);
  if (name == kStatisticNames.end() || parsed.ec != std::errc() || parsed.ptr != end) {
    fail(ErrorCode::kInvalidArgument,
         "--limit must be mean, spread, fraction_below, shift or strain, then < or >, then a "
         "number, not '{}'",
         text);
  }
  v1::Limit limit;
  limit.set_statistic(static_cast<v1::Statistic>(name - kStatisticNames.begin() + 1));
  if (text[sign] == '>') {
    limit.set_above(value);
  } else {
    limit.set_below(value);
  }
  return limit;
}

v1::Monitor read_monitor(Arguments const& arguments) {
  v1::Monitor monitor;
  monitor.set_name(arguments.text("NAME"));
  read_region(arguments, monitor);
  monitor.set_binning(arguments.integer("--binning"));
  if (arguments.text("--baseline") == "pinned") monitor.set_baseline(v1::BASELINE_PINNED);
  if (arguments.has("--motion")) {
    monitor.set_motion(arguments.text("--motion") == "follow" ? v1::MOTION_FOLLOW
                                                              : v1::MOTION_REPORT);
  }
  monitor.set_limits_only(arguments.has("--limits-only"));
  if (arguments.has("--threshold")) monitor.set_threshold(arguments.number("--threshold"));
  monitor.set_min_size(arguments.number("--min-size", 0));
  if (arguments.text("--sign") == "denser") monitor.set_sign(v1::SIGN_DENSER);
  if (arguments.text("--sign") == "emptier") monitor.set_sign(v1::SIGN_EMPTIER);
  monitor.set_hysteresis(arguments.number("--hysteresis"));
  monitor.set_hold_off(arguments.number("--hold-off", 0));
  if (arguments.has("--level")) monitor.set_level(arguments.number("--level"));
  for (std::string const& text : arguments.texts("--limit"))
    *monitor.add_limits() = parse_limit(text);
  if (arguments.has("--record")) monitor.mutable_capture();
  if (arguments.has("--record-before")) {
    monitor.mutable_capture()->set_before(arguments.number("--record-before", 0));
  }
  if (arguments.has("--record-after")) {
    monitor.mutable_capture()->set_after(arguments.number("--record-after", 0));
  }
  return monitor;
}

std::string region_text(v1::Monitor const& monitor) {
  if (monitor.has_box()) {
    auto const& first = monitor.box().first();
    auto const& shape = monitor.box().shape();
    return fmt::format("the box {}:{},{}:{},{}:{}", first.slice(), first.slice() + shape.slices(),
                       first.row(), first.row() + shape.rows(), first.column(),
                       first.column() + shape.columns());
  }
  if (monitor.has_cylinder()) {
    return fmt::format("a cylinder of radius {} at row {}, column {}", monitor.cylinder().radius(),
                       monitor.cylinder().row(), monitor.cylinder().column());
  }
  return monitor.region_case() == v1::Monitor::kSlice ? fmt::format("slice {}", monitor.slice())
                                                      : "the whole volume";
}

void add(Arguments const& arguments) {
  v1::Monitor const monitor = read_monitor(arguments);
  auto const response = client::SteeringClient(connect(arguments)).create_monitor(monitor);
  fmt::print("{} watches {}. Follow it with: halfturn events --from {}\n", monitor.name(),
             region_text(monitor), response.next_event());
}

void list(Arguments const& arguments) {
  auto const response = client::SteeringClient(connect(arguments)).monitors();
  if (arguments.has("--json")) {
    fmt::print("{}\n", to_json(response));
    return;
  }
  if (response.monitors().empty()) fmt::print("There are no monitors.\n");
  for (v1::MonitorStatus const& status : response.monitors()) {
    fmt::print("{}: {}; {}{}{}; {} half-turns compared, {} skipped, {} events\n",
               status.monitor().name(), region_text(status.monitor()), status.state(),
               status.error().empty() ? "" : ": ", status.error(), status.comparisons(),
               status.skipped(), status.events());
  }
}

void series(Arguments const& arguments) {
  v1::WatchSeriesRequest request;
  request.set_monitor(arguments.text_or_empty("NAME"));
  request.set_no_follow(arguments.has("--no-follow"));
  client::SteeringClient(connect(arguments)).watch_series(request, [&](v1::Sample const& sample) {
    if (arguments.has("--json")) return print_line(to_json(sample));
    if (sample.has_value()) {
      return print_line(fmt::format("{}  frames {} to {}  value {:.5g}{}{}", sample.monitor(),
                                    sample.first_frame(), sample.last_frame(), sample.value(),
                                    sample.units().empty() ? "" : " ", sample.units()));
    }
    return print_line(fmt::format(
        "{}  frames {} to {}  mean {:.5g}  spread {:.5g} {}{}{}", sample.monitor(),
        sample.first_frame(), sample.last_frame(), sample.mean(), sample.spread(), sample.units(),
        sample.has_fraction_below() ? fmt::format("  below {:.4f}", sample.fraction_below()) : "",
        sample.has_shift()
            ? fmt::format("  shift {:.2f}  strain {:.4f}", sample.shift(), sample.strain())
            : ""));
  });
}

}  // namespace

Command monitor_command() {
  Option const json{.name = "--json", .help = "Prints JSON."};
  Options const series_options{
      {.name = "NAME", .help = "A monitor or a published value. Default: all of them."},
      json,
      {.name = "--no-follow", .help = "Prints the samples that are kept, and exits."}};
  return {
      .name = "monitor",
      .summary = "Watch the sample, or a part of it, for changes.",
      .subcommands = {
          {.name = "add",
           .summary = "Start a monitor. Without a region, it watches the whole volume.",
           .details =
               "Regions and sizes are in unbinned voxels. The defaults need no tuning.\n\n"
               "Example: halfturn monitor add pore --box 0:64,200:456,200:456 --sign emptier",
           .options = join({add_options(), server_options()}),
           .run = add},
          {.name = "list",
           .summary = "Show the monitors and their state.",
           .options = join({{json}, server_options()}),
           .run = list},
          {.name = "remove",
           .summary = "End a monitor. Its events stay in the log.",
           .options = join(
               {{{.name = "NAME", .help = "The monitor.", .required = true}}, server_options()}),
           .run =
               [](Arguments const& arguments) {
                 client::SteeringClient(connect(arguments)).delete_monitor(arguments.text("NAME"));
               }},
          {.name = "series",
           .summary =
               "Print the attenuation, shift and strain in a monitor's region, a line a half-turn.",
           .options = join({series_options, server_options()}),
           .run = series}}};
}

}  // namespace halfturn::cli
