#include "clients/cli/daemon/daemon_options.h"

#include <algorithm>

#include "clients/cli/options.h"
#include "clients/cli/security.h"
#include "pipeline/core/error.h"
#include "pipeline/settings/table.h"
#include "server/log.h"
#include "server/process.h"

namespace halfturn::cli {
namespace {

server::Address read_listener(Arguments const& arguments, std::string_view flag) {
  auto address = server::parse_address(arguments.label(flag), arguments.text(flag));
  if (address.is_loopback() || arguments.has("--insecure")) return address;
  if (!arguments.has("--tokens") && !arguments.has("--tls-client-ca")) {
    fail(ErrorCode::kInvalidArgument,
         "{} {} would let anyone on the network in: 'halfturn serve' takes --tokens or "
         "--tls-client-ca to keep them out, and --insecure accepts it",
         arguments.label(flag), arguments.text(flag));
  }
  if (!arguments.has("--tls-cert")) {
    server::log(Severity::kWarning,
                fmt::format("without --tls-cert, tokens reach {} unencrypted", address.text()));
  }
  return address;
}

std::vector<std::string> read_viewer_hosts(Arguments const& arguments) {
  auto hosts = arguments.texts("--allow-host");
  for (auto const& host : hosts) {
    if (host.empty() || host.find_first_of(":/* ") != std::string::npos) {
      fail(ErrorCode::kInvalidArgument, "{} takes one host's name, without a port, not '{}'",
           arguments.label("--allow-host"), host);
    }
  }
  auto const& http = arguments.text("--http");
  if (auto const colon = http.rfind(':'); colon != std::string::npos) {
    hosts.push_back(http.substr(0, colon));
  }
  return hosts;
}

std::vector<std::shared_ptr<Backend>> logged_backends(Arguments const& arguments) {
  std::vector<std::shared_ptr<Backend>> backends;
  for (auto const& choice : read_backends(arguments)) {
    if (std::ranges::count(backends, choice.backend) == 0) {
      server::log(Severity::kInfo, choice.explanation);
    }
    backends.push_back(choice.backend);
  }
  return backends;
}

Severity read_log_level(Arguments const& arguments) {
  auto const& level = arguments.text("--log-level");
  if (level == "info") return Severity::kInfo;
  return level == "warning" ? Severity::kWarning : Severity::kError;
}

}  // namespace

Options daemon_options() {
  Options const own{
      {.name = "--listen",
       .value = "HOST:PORT",
       .help = "Where gRPC is served. Port 0 picks a free one.",
       .fallback = std::string(client::kDefaultAddress)},
      {.name = "--http",
       .value = "HOST:PORT",
       .help = "Where the viewer, /metrics and /healthz are served.",
       .fallback = "127.0.0.1:7181"},
      {.name = "--allow-host",
       .value = "NAME",
       .help = "A name by which browsers may open the viewer. IP addresses, localhost, this "
               "machine's host name and the host of --http need none.",
       .repeated = true},
      {.name = "--insecure",
       .help = "Allows --listen and --http beyond loopback, open to all who can reach them."},
      {.name = "--data-dir",
       .value = "DIR",
       .help = "The one folder in which the daemon writes files. Default: it writes none."},
      {"--record-history", "SECONDS",
       "With --data-dir: how long frames are kept, so that a recording can begin in the past.",
       "60"},
      {"--record-buffer", "SIZE",
       "The most memory for that. Half is for the past, and the rest for darks and flats and for a "
       "disk that falls behind.",
       "1G"},
      {"--history", "SIZE",
       "The memory on each card for past half-turns. Default: at most 256 of them, in a quarter of "
       "what is free. The newest is always kept."},
      {"--snapshot-lifetime", "SECONDS",
       "A named snapshot that nobody uses for this long is deleted. 0: never.", "3600"},
      {"--devices", "N,N,...",
       "Divides the detector's rows among these GPUs, in place of --device. One may be named "
       "twice, "
       "and the CPU backend takes each as a shard."},
      step_option(),
      {.name = "--log-level",
       .help = "The least that is logged to standard error.",
       .fallback = "info",
       .choices = {"info", "warning", "error"}},
  };
  return join({own, backend_options(), settings_options()});
}

server::DaemonOptions read_daemon_options(Arguments const& arguments, Settings const& settings) {
  server::require_address_space();
  server::set_log_level(read_log_level(arguments));
  server::DaemonOptions options{.rpc = read_listener(arguments, "--listen"),
                                .http = read_listener(arguments, "--http"),
                                .viewer_hosts = read_viewer_hosts(arguments)};
  if (arguments.has("--data-dir")) options.data_dir = arguments.text("--data-dir");
  options.recorder = {arguments.bytes("--record-buffer"),
                      arguments.number("--record-history", 0, 1e6)};
  if (options.recorder.buffer_bytes < (1U << 20))
    arguments.refuse("--record-buffer", "at least 1M");
  options.engine.settings = read_settings(arguments, settings);
  auto const steps = read_steps(arguments);
  options.engine.settings.user_steps = specs_of(steps);
  validate(options.engine.settings);
  require_effect_of_flags(arguments, options.engine.settings);
  for (auto const& setting : setting_table()) {
    if (arguments.has(fmt::format("--{}", setting.name))) {
      options.state.given_settings.emplace(setting.name);
    }
  }
  if (arguments.has("--pixel-mask")) options.state.given_settings.emplace("masked-pixels");
  options.security = read_security(arguments);
  options.engine.snapshot_lifetime = std::chrono::ceil<Duration>(
      std::chrono::duration<double>(arguments.number("--snapshot-lifetime", 0, 1e9)));
  if (arguments.has("--history")) {
    options.engine.history_bytes =
        arguments.text("--history") == "0" ? 0 : arguments.bytes("--history");
  }
  options.engine.backends = logged_backends(arguments);
  for (SourceStep const& step : steps) {
    for (auto const& backend : options.engine.backends) step.try_on(*backend);
    server::log(Severity::kInfo, "compiled the step " + step.spec().name);
  }
  return options;
}

}  // namespace halfturn::cli
