#include <cerrno>
#include <cmath>
#include <cstdlib>
#include <future>

#include "clients/cli/commands.h"
#include "clients/cli/daemon/controllers.h"
#include "clients/cli/daemon/daemon_options.h"
#include "clients/cli/interrupt.h"
#include "clients/cli/progress.h"
#include "clients/cpp/connection.h"
#include "pipeline/core/error.h"
#include "pipeline/sim/granular.h"
#include "pipeline/sim/microscope.h"
#include "pipeline/stream/transport/zmq_publisher.h"
#include "pipeline/stream/transport/zmq_responder.h"
#include "server/status_text.h"

namespace halfturn::cli {
namespace {

constexpr double kPixelMm = 0.005;
constexpr double kHalfTurnSeconds = 2;
constexpr char const* kControlEndpoint = "tcp://127.0.0.1:7182";

/// The simulator shares the machine's cores with the CPU backend, so that gets a smaller detector.
SimulatorOptions scan_for(BackendInfo const& backend) {
  bool const gpu = backend.discrete_memory;
  return {.detector = {.rows = gpu ? 256 : 96, .columns = gpu ? 512 : 192, .pixel_mm = kPixelMm},
          .camera = {.flat_counts = 40000, .noise = true, .vignetting = 0.2},
          .angle_step_deg = gpu ? 0.5 : 1.0,
          .projections = 0};
}

/// Lets the viewer record. It goes with the demo, unless something was recorded.
class TemporaryDataDir {
 public:
  TemporaryDataDir() {
    std::error_code error;
    std::string name = std::filesystem::temp_directory_path(error) / "halfturn-demo-XXXXXX";
    if (!error && mkdtemp(name.data()) != nullptr) path_ = name;
  }
  TemporaryDataDir(TemporaryDataDir const&) = delete;
  TemporaryDataDir& operator=(TemporaryDataDir const&) = delete;

  ~TemporaryDataDir() {
    if (path_.empty()) return;
    std::error_code error;
    std::filesystem::remove_all(path_ / "events", error);
    if (std::filesystem::remove(path_, error)) return;
    std::printf("What was recorded is in %s\n", path_.c_str());
  }

  /// Empty where none could be made.
  std::filesystem::path const& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

/// A real daemon, or another demo, may have the usual ports.
std::unique_ptr<server::Daemon> start_daemon(server::DaemonOptions options,
                                             Arguments const& arguments) {
  try {
    return std::make_unique<server::Daemon>(options);
  } catch (Error const& error) {
    if (error.code() != ErrorCode::kUnavailable) throw;
    if (!arguments.has("--listen")) options.rpc.port = 0;
    if (!arguments.has("--http")) options.http.port = 0;
    return std::make_unique<server::Daemon>(options);
  }
}

std::unique_ptr<ZmqResponder> take_commands(Microscope& microscope, Arguments const& arguments) {
  auto const answer = [&microscope](std::string const& text) { return microscope.answer(text); };
  try {
    return std::make_unique<ZmqResponder>(arguments.text("--control"), answer);
  } catch (Error const&) {
    if (arguments.has("--control")) throw;
    return std::make_unique<ZmqResponder>("tcp://127.0.0.1:0", answer);
  }
}

/// Only the rock has a stage that takes commands.
std::string welcome(server::Daemon const& daemon, SimulatorOptions const& scan,
                    ZmqResponder const* control) {
  auto const address = daemon.rpc_address().text();
  return fmt::format(
      "\n"
      "A simulated detector of {2} rows x {3} columns sees a half-turn of {7} every {4} s.\n"
      "{8} Ctrl-C stops it.\n"
      "\n"
      "  Viewer     http://{5}/\n"
      "  A picture  {0} slice --output slice.tiff{1}\n"
      "  A volume   {0} volume --output volume.h5{1}\n"
      "  Status     {0} status{1}\n"
      "  Events     {0} events{1}\n"
      "{6}",
      program_invocation_name, address == client::kDefaultAddress ? "" : " --server " + address,
      scan.detector.rows, scan.detector.columns, kHalfTurnSeconds, daemon.http_address().text(),
      control ? fmt::format("  The stage and the lens take commands on {}\n", control->endpoint())
              : "",
      control ? "wet rock" : "bonded grains",
      control ? "Now and then a pore drains." : "They are squeezed until they crack.");
}

std::string progress(v1::Status const& status) {
  auto const& frames = status.frames();
  auto const window = status.ready()
                          ? fmt::format("window {:.0f}% full", 100 * status.window().coverage())
                          : status.not_ready();
  return fmt::format("{} half-turns | {} frames, {:.0f} a second, {} lost | {}",
                     status.window().completed_spans(), frames.accepted(),
                     frames.frames_per_second(),
                     frames.missing() + server::discarded_frames(frames), window);
}

void demo(Arguments const& arguments) {
  std::stop_source stop;
  std::stop_callback const on_signal(interruption(), [&stop] { stop.request_stop(); });
  double const seconds = arguments.has("--duration") ? arguments.number("--duration", 0) : INFINITY;
  auto options = read_daemon_options(arguments, {.pixel_size_um = 1000 * kPixelMm});
  auto const scan = scan_for(options.engine.backends.front()->info());
  std::optional<TemporaryDataDir> data_dir;
  if (options.data_dir.empty()) options.data_dir = data_dir.emplace().path();

  Microscope microscope(scan);
  std::optional<Simulator> press;
  if (arguments.text("--sample") == "granular") {
    if (arguments.has("--control"))
      fail(ErrorCode::kInvalidArgument, "--control needs --sample porous");
    press.emplace(loaded_sample(scan.detector, scan.seed), scan);
  }
  FrameFeed& feed = press ? static_cast<FrameFeed&>(*press) : microscope;
  auto const control = press ? nullptr : take_commands(microscope, arguments);
  ZmqPublisher publisher({.endpoints = {"tcp://127.0.0.1:0"},
                          .frames_per_second = 180 / scan.angle_step_deg / kHalfTurnSeconds},
                         microscope.format());
  options.sources = {{.endpoint = publisher.endpoints().front()}};
  auto const daemon = start_daemon(options, arguments);

  LiveLine line;
  line.print_above(welcome(*daemon, scan, control.get()));
  auto const start = Instant::clock::now();
  auto detector =
      std::async(std::launch::async, [&] { publisher.publish(feed, stop.get_token()); });
  auto controller = std::async(std::launch::async, [&] {
    if (arguments.has("--manual")) return;
    client::Connection const connection(daemon->rpc_address().text(), stop.get_token());
    auto const say = [&](std::string const& text) { line.print_above(text); };
    try {
      press ? run_load_watcher(connection, say) : run_zoom_controller(connection, microscope, say);
    } catch (client::RpcError const&) {
      if (!stop.stop_requested()) throw;
    }
  });
  try {
    daemon->run(stop.get_token(), [&](v1::Status const& status) {
      line.show(progress(status));
      if (std::chrono::duration<double>(Instant::clock::now() - start).count() >= seconds ||
          detector.wait_for(Duration()) == std::future_status::ready) {
        stop.request_stop();
      }
    });
  } catch (...) {
    stop.request_stop();
    throw;
  }
  detector.get();
  controller.get();
}

}  // namespace

Command demo_command() {
  Options const own{
      {.name = "--duration",
       .value = "SECONDS",
       .help = "Stops after this long. Default: runs until Ctrl-C."},
      {.name = "--sample",
       .help = "Rock in which pores drain, or grains under a load.",
       .fallback = "porous",
       .choices = {"porous", "granular"}},
      {.name = "--manual",
       .help = "Leaves monitors, the stage and the lens to a controller of your own."},
      {"--control", "ENDPOINT", "Where the stage and the lens take commands.", kControlEndpoint}};
  return {.name = "demo",
          .summary = "Run the daemon with a simulated detector, and print the viewer's address.",
          .details = "A controller hears each pore drain, moves the stage to it, and zooms in.",
          .options = join({own, daemon_options()}),
          .run = demo};
}

}  // namespace halfturn::cli
