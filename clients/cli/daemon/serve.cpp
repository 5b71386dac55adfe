#include <algorithm>
#include <csignal>
#include <filesystem>

#include "clients/cli/commands.h"
#include "clients/cli/daemon/daemon_options.h"
#include "clients/cli/daemon/mpi_serve.h"
#include "clients/cli/interrupt.h"
#include "clients/cli/security.h"
#include "clients/cli/streams/stream_options.h"
#include "pipeline/core/error.h"
#include "pipeline/io/file.h"
#include "pipeline/live/engine.h"
#include "server/log.h"
#include "server/process.h"
#include "server/supervisor.h"

namespace halfturn::cli {
namespace {

std::vector<ZmqSourceOptions> read_sources(Arguments const& arguments) {
  auto const endpoints = arguments.texts("--source");
  std::vector<ZmqSourceOptions> sources;
  for (auto const& endpoint : endpoints) {
    if (std::ranges::count(endpoints, endpoint) > 1 && !endpoint.ends_with(":0")) {
      fail(ErrorCode::kInvalidArgument, "{} names {} twice", arguments.label("--source"), endpoint);
    }
    sources.push_back(read_source(arguments, endpoint));
    sources.back().curve = read_curve(arguments);
  }
  return sources;
}

bool is_local(std::string const& endpoint) {
  return endpoint.starts_with("ipc://") || endpoint.starts_with("tcp://127.") ||
         endpoint.starts_with("tcp://[::1]");
}

/// The file appears whole, so that a script may wait for it.
void write_addresses(std::string const& path, std::string const& rpc, std::string const& viewer) {
  std::string const text = fmt::format("{{\"server\":\"{}\",\"viewer\":\"{}\"}}\n", rpc, viewer);
  std::string const partial = path + ".partial";
  File file = File::create(partial);
  file.write(0, text.size(), text.data());
  file.close();
  std::filesystem::rename(partial, path);
}

void serve(Arguments const& arguments, std::shared_ptr<cluster::Ranks> const& ranks) {
  auto const stop = ranks ? ranks->stopping() : interruption();
  std::signal(SIGPIPE, SIG_IGN);  // Losing the reader of its log must not end a daemon.
  server::allow_many_descriptors();
  auto sources = read_sources(arguments);
  bool const follows = ranks && ranks->rank() > 0;
  auto intake = follows ? server::IntakeOptions{} : read_intake(arguments);
  auto const compat = read_compat(arguments);
  int const reorder_horizon = arguments.integer("--reorder-horizon", 1, 65536);
  auto const staging_bytes = arguments.bytes("--staging-budget");
  auto options = read_daemon_options(arguments);
  for (auto& source : sources) source.backlog_bytes = std::min(source.backlog_bytes, staging_bytes);
  options.sources = std::move(sources);
  options.intake = std::move(intake);
  options.compat = compat;
  options.engine.reorder_horizon = reorder_horizon;
  options.engine.staging_bytes = staging_bytes;
  options.state.save = true;
  options.state.restore = !arguments.has("--fresh");
  share_among_ranks(arguments, ranks, options);
  if (follows) {
    follow_rank_0(options);
    return;
  }

  server::Daemon daemon(options);
  auto const status = daemon.status();
  for (auto const& source : status.sources()) {
    server::log(Severity::kInfo, fmt::format("taking frames from {} ({})", source.endpoint(),
                                             arguments.text("--socket")));
    if (arguments.has("--source-bind") && !arguments.has("--curve-key") &&
        !is_local(source.endpoint())) {
      server::log(Severity::kWarning,
                  fmt::format("without --curve-key, anyone who reaches {} can send frames",
                              source.endpoint()));
    }
  }
  std::string const rpc = daemon.rpc_address().text();
  std::string const viewer = fmt::format("{}://{}/", arguments.has("--tls-cert") ? "https" : "http",
                                         daemon.http_address().text());
  if (arguments.has("--address-file"))
    write_addresses(arguments.text("--address-file"), rpc, viewer);
  server::log(Severity::kInfo, fmt::format("serving gRPC on {} and HTTP on {}", rpc, viewer));
  server::Supervisor supervisor;
  daemon.run(stop, [&](auto const&) { supervisor.report(daemon.engine().status().frames); });
  server::log(Severity::kInfo, "stopping");
}

}  // namespace

Command serve_command() {
  EngineOptions const defaults;
  Options const own{
      {.name = "--source",
       .value = "ENDPOINT",
       .help = "Where frames come from: tcp://HOST:PORT or ipc://PATH. Several are merged by frame "
               "number, and high rates need several.",
       .required = true,
       .repeated = true},
      {.name = "--reorder-horizon",
       .value = "FRAMES",
       .help = "A repeated frame number that lags by more starts a new scan.",
       .fallback = std::to_string(defaults.reorder_horizon)},
      {.name = "--staging-budget",
       .value = "SIZE",
       .help = "The most host memory for frames on their way to the device. Each source holds up "
               "to as much again, and at most 1G.",
       .fallback = fmt::format("{}M", defaults.staging_bytes >> 20)},
      {.name = "--address-file",
       .value = "FILE",
       .help =
           "Once it serves, writes its real addresses there as JSON, for scripts that use port 0."},
      {.name = "--fresh",
       .help = "Forgets the settings, darks, flats and monitors that an earlier run saved in "
               "--data-dir."},
  };
  return {
      .name = "serve",
      .summary = "Run the daemon: frames in over ZeroMQ, slices and volumes out over gRPC.",
      .details = "Example: halfturn serve --source tcp://detector:5555 --angle-step 0.6",
      .options = join({own, source_options(), intake_options(), compat_options(),
                       security_options(), curve_options(), daemon_options(), mpi_serve_options()}),
      .run = [](Arguments const& arguments) { run_as_rank("serve", arguments, serve); }};
}

}  // namespace halfturn::cli
