#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "clients/cli/commands.h"
#include "clients/cli/options.h"
#include "clients/cli/streams/publishing.h"
#include "pipeline/core/error.h"
#include "pipeline/geometry/helix.h"
#include "pipeline/settings/geometry.h"
#include "pipeline/settings/resolve.h"
#include "pipeline/sim/granular.h"
#include "pipeline/sim/microscope.h"
#include "pipeline/stream/frame/angle_table.h"
#include "pipeline/stream/transport/zmq_responder.h"
#include "pipeline/stream/wire/codec.h"

namespace halfturn::cli {
namespace {

constexpr int kMostReferences = 1000;

Options scan_options() {
  std::vector<std::string> phantoms(kPhantomNames.begin(), kPhantomNames.end());
  phantoms.emplace_back("porous");
  phantoms.emplace_back("granular");
  return {{.name = "--phantom",
           .help = "The sample. In 'changing', a grain or a hollow comes or goes every 8 "
                   "half-turns. In 'porous', a pore drains every 4 to 6. 'granular' is squeezed, "
                   "and cracks after 8.",
           .fallback = "changing",
           .choices = phantoms},
          {"--control", "ENDPOINT", "With 'porous': where the stage and the lens take commands."},
          {"--projections", "N", "How many projections to take. 0 is without end.", "0"},
          {"--angle-step", "DEGREES", "From one projection to the next; may be negative.", "0.5"},
          {"--start-angle", "DEGREES", "The first projection's angle.", "0"},
          {"--darks", "N", "How many darks come first.", "10"},
          {"--flats", "N", "How many flats follow them.", "10"},
          {"--precompute", "",
           "Compute one turn in advance and repeat it, to send as fast as sockets can. The sample "
           "then stands still."},
          {"--seed", "N", "The same seed gives the same noise and faults.", "1"}};
}

Options detector_options() {
  return {
      {"--rows", "N", "The detector's height in pixels.", "128"},
      {"--columns", "N", "Its width.", "256"},
      {.name = "--type",
       .help = "The pixels' type.",
       .fallback = "uint16",
       .choices = {"uint8", "uint16", "uint32", "float32"}},
      {"--rotation-axis", "COLUMN", "Where the axis falls. Default: the middle."},
      {"--dark-counts", "COUNTS", "The level without beam. Default: 100, or 5 for uint8."},
      {"--flat-counts", "COUNTS", "The level in the open beam. Default: 10000, or 200 for uint8."},
      {"--no-noise", "", "Leave out the Poisson noise."},
      {"--vignetting", "SHARE", "How much weaker the beam is in the corners.", "0.2"},
      {"--ring-gain", "SIGMA", "The spread of column gains that flats do not show.", "0"},
      {"--zingers", "SHARE", "The share of each frame's pixels that stray photons hit.", "0"},
      {"--fringes", "PIXELS",
       "The length of Paganin's filter that undoes the phase contrast at edges.", "0"}};
}

/// The settings of the same names, but for those that only shape a volume.
Options geometry_options() {
  std::vector<std::string> flags{"--pixel-size"};
  for (SettingInfo const& row : geometry_rows()) {
    if (row.name != "voxel-size" && !row.name.ends_with("-start-row") &&
        !row.name.ends_with("-end-row")) {
      flags.push_back(fmt::format("--{}", row.name));
    }
  }
  Options options = only(flags, settings_options(/*live=*/false));
  for (Option& option : options) {
    if (option.name == "--rise-per-turn")
      option.help = "A helix, whose frames carry their heights.";
    if (option.name != "--pixel-size") continue;
    option.help = "The detector's pixel, in micrometres.";
    option.fallback = "10";
  }
  return options;
}

void read_geometry(Arguments const& arguments, SimulatorOptions& options) {
  DetectorGeometry& detector = options.detector;
  Settings settings;
  settings.rotation_axis = detector.axis_column;
  settings.pixel_size_um = arguments.number("--pixel-size", 1e-6, 1e6);
  for (SettingInfo const& row : geometry_rows()) read_setting(arguments, row, settings);
  require_effect_of_flags(arguments, settings);
  ResolvedSettings const resolved =
      resolve(settings, {detector.rows, detector.columns}, DType::kFloat32);
  detector.pixel_mm = resolved.volume.options.pixel_length;
  detector.axis_column = resolved.beam.axis_column;
  detector.geometry = resolved.beam.geometry;
  options.vectors = settings.vectors;
  options.rise_per_turn = settings.rise_per_turn.value_or(0);
}

/// By how many rows the sample rises in all. A scan without end passes it in four turns.
double whole_rise(SimulatorOptions const& options) {
  double const turned = options.projections > 0
                            ? static_cast<double>(options.projections) * options.angle_step_deg
                            : std::copysign(4 * 360, options.angle_step_deg);
  return std::clamp(height_after(turned, options.rise_per_turn), -1e6, 1e6);
}

Options fault_options() {
  return {
      {"--drop", "CHANCE", "Each projection's chance of being lost.", "0"},
      {"--duplicate", "CHANCE", "Its chance of being sent twice.", "0"},
      {"--reorder", "CHANCE", "Its chance of coming after the next one.", "0"},
      {"--malformed", "CHANCE", "Its chance of being sent damaged.", "0"},
      {"--beam-loss-every", "N", "Lose the beam for one half-turn in N. 0 is never.", "0"},
      {"--new-flats-every", "N",
       "Change the beam's intensity and retake the flats every N half-turns. 0 is never.", "0"}};
}

CameraOptions read_camera(Arguments const& arguments) {
  CameraOptions camera{.dtype = *parse_dtype(arguments.text("--type")),
                       .noise = !arguments.has("--no-noise"),
                       .vignetting = arguments.number("--vignetting", 0, 0.99),
                       .ring_gain = arguments.number("--ring-gain", 0, 1),
                       .zingers = arguments.number("--zingers", 0, 1),
                       .fringes = arguments.number("--fringes", 0, 100)};
  if (camera.dtype == DType::kUint8) {
    camera.dark_counts = 5;
    camera.flat_counts = 200;
  }
  if (arguments.has("--dark-counts")) camera.dark_counts = arguments.number("--dark-counts", 0);
  if (arguments.has("--flat-counts"))
    camera.flat_counts = arguments.number("--flat-counts", 0, 1e9);
  return camera;
}

SimulatorOptions read_simulation(Arguments const& arguments) {
  SimulatorOptions options{
      .detector = {arguments.integer("--rows", 1, kMaxFrameEdge),
                   arguments.integer("--columns", 1, kMaxFrameEdge)},
      .camera = read_camera(arguments),
      .darks = arguments.integer("--darks", 0, kMostReferences),
      .flats = arguments.integer("--flats", 0, kMostReferences),
      .start_angle_deg = arguments.number("--start-angle", -1e9, 1e9),
      .angle_step_deg = arguments.number("--angle-step", -180, 180),
      .projections = static_cast<std::uint64_t>(arguments.large_integer("--projections")),
      .scan = read_scan_number(arguments),
      .faults = {arguments.number("--drop", 0, 1), arguments.number("--duplicate", 0, 1),
                 arguments.number("--reorder", 0, 1), arguments.number("--malformed", 0, 1),
                 arguments.integer("--beam-loss-every", 0),
                 arguments.integer("--new-flats-every", 0)},
      .precompute = arguments.has("--precompute"),
      .seed = static_cast<std::uint64_t>(arguments.large_integer("--seed"))};
  if (arguments.has("--rotation-axis")) {
    options.detector.axis_column =
        arguments.number("--rotation-axis", 0, options.detector.columns - 1);
  }
  read_geometry(arguments, options);
  options.first_row = -whole_rise(options) / 2;
  FrameFormat const format{options.detector.rows, options.detector.columns, options.camera.dtype};
  if (format.bytes() > kMaxFrameBytes) {
    fail(ErrorCode::kInvalidArgument,
         "--rows and --columns make a frame of {}, over the limit of {}",
         format_bytes(static_cast<double>(format.bytes())), format_bytes(kMaxFrameBytes));
  }
  return options;
}

/// A scan without end lists one turn, if its angles then repeat.
ScanOutline outline_of(SimulatorOptions const& options) {
  ScanOutline outline{.darks = options.darks, .flats = options.flats};
  double const views = options.projections > 0 ? static_cast<double>(options.projections)
                                               : 360 / std::abs(options.angle_step_deg);
  if (views > kMaxTableAngles || std::abs(views - std::round(views)) > 1e-6) return outline;
  for (long i = 0; i < std::lround(views); ++i) {
    outline.angles_deg.push_back(options.start_angle_deg + i * options.angle_step_deg);
  }
  return outline;
}

void run_microscope(Arguments const& arguments, SimulatorOptions const& options,
                    PublisherOptions const& publishing) {
  if (options.rise_per_turn != 0) {
    fail(ErrorCode::kInvalidArgument,
         "--phantom porous has a stage of its own, and no rise-per-turn");
  }
  Microscope microscope(options);
  std::optional<ZmqResponder> control;
  if (arguments.has("--control")) {
    control.emplace(arguments.text("--control"),
                    [&](std::string const& request) { return microscope.answer(request); });
    fmt::print(stderr, "The stage and the lens take commands on {}\n", control->endpoint());
  }
  publish(microscope, publishing);
}

void run(Arguments const& arguments) {
  PublisherOptions publishing = read_publishing(arguments);
  SimulatorOptions const options = read_simulation(arguments);
  publishing.encoding.outline = outline_of(options);
  if (arguments.text("--phantom") == "porous") {
    run_microscope(arguments, options, publishing);
    return;
  }
  if (arguments.has("--control"))
    fail(ErrorCode::kInvalidArgument, "--control needs --phantom porous");
  std::string const& name = arguments.text("--phantom");
  DetectorGeometry seen = options.detector;
  seen.rows += static_cast<int>(std::abs(whole_rise(options)));
  Simulator simulator(name == "granular" ? loaded_sample(seen, options.seed)
                                         : std::make_shared<Phantom>(make_phantom(name, seen)),
                      options);
  publish(simulator, publishing);
  auto const [dropped, duplicated, reordered, malformed] = simulator.fault_counts();
  if (dropped + duplicated + reordered + malformed > 0) {
    fmt::print("Faults: {} dropped, {} duplicated, {} reordered, {} malformed\n", dropped,
               duplicated, reordered, malformed);
  }
}

}  // namespace

Command simulate_command() {
  return {.name = "simulate",
          .summary = "Send a simulated detector's frames: a phantom, with noise and chosen faults.",
          .details = "Example: halfturn simulate --publish tcp://127.0.0.1:5555",
          .options =
              join({publishing_options("360"), in_group("Scan", scan_options()),
                    in_group("Detector", detector_options()),
                    in_group("Geometry", geometry_options()), in_group("Faults", fault_options())}),
          .run = run};
}

}  // namespace halfturn::cli
