#include <cerrno>
#include <cmath>
#include <future>

#include "clients/cli/commands.h"
#include "clients/cli/daemon_options.h"
#include "clients/cli/interrupt.h"
#include "clients/cli/progress.h"
#include "clients/cpp/connection.h"
#include "pipeline/core/error.h"
#include "pipeline/sim/phantom.h"
#include "pipeline/sim/simulator.h"
#include "pipeline/transport/zmq_publisher.h"
#include "server/status_text.h"

namespace halfturn::cli {
namespace {

constexpr double kPixelMm = 0.005;
constexpr double kHalfTurnSeconds = 2;

/// The simulator shares the machine's cores with the CPU backend, so that gets a smaller detector.
SimulatorOptions scan_for(BackendInfo const& backend) {
  bool const gpu = backend.discrete_memory;
  return {.detector = {.rows = gpu ? 256 : 96, .columns = gpu ? 512 : 192, .pixel_mm = kPixelMm},
          .camera = {.noise = true, .vignetting = 0.2},
          .angle_step_deg = gpu ? 0.5 : 1.0,
          .projections = 0};
}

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

std::string welcome(server::Daemon const& daemon, SimulatorOptions const& scan) {
  auto const address = daemon.rpc_address().text();
  return fmt::format(
      "\n"
      "A simulated detector of {2} rows x {3} columns sees a half-turn of a changing sample every\n"
      "{4} s. Ctrl-C stops it.\n"
      "\n"
      "  Viewer     http://{5}/\n"
      "  A picture  {0} slice --output slice.tiff{1}\n"
      "  A volume   {0} volume --output volume.h5{1}\n"
      "  Status     {0} status{1}\n",
      program_invocation_name, address == client::kDefaultAddress ? "" : " --server " + address,
      scan.detector.rows, scan.detector.columns, kHalfTurnSeconds, daemon.http_address().text());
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

  Simulator simulator(std::make_shared<Phantom>(changing_phantom(scan.detector)), scan);
  ZmqPublisher publisher({.endpoints = {"tcp://127.0.0.1:0"},
                          .frames_per_second = 180 / scan.angle_step_deg / kHalfTurnSeconds},
                         simulator.format());
  options.sources = {{.endpoint = publisher.endpoints().front()}};
  auto const daemon = start_daemon(options, arguments);

  LiveLine line;
  line.print_above(welcome(*daemon, scan));
  auto const start = Instant::clock::now();
  auto detector =
      std::async(std::launch::async, [&] { publisher.publish(simulator, stop.get_token()); });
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
}

}  // namespace

Command demo_command() {
  Options const own{{.name = "--duration",
                     .value = "SECONDS",
                     .help = "Stops after this long. Default: runs until Ctrl-C."}};
  return {.name = "demo",
          .summary = "Runs the daemon with a simulated detector, and prints the viewer's address.",
          .options = join({own, daemon_options()}),
          .run = demo};
}

}  // namespace halfturn::cli
