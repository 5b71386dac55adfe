#include "clients/cli/daemon_options.h"

#include "clients/cli/options.h"
#include "pipeline/core/error.h"
#include "pipeline/settings/table.h"
#include "server/log.h"

namespace halfturn::cli {
namespace {

server::Address read_listener(Arguments const& arguments, std::string_view flag) {
  auto address = server::parse_address(arguments.label(flag), arguments.text(flag));
  if (!address.is_loopback() && !arguments.has("--insecure")) {
    fail(ErrorCode::kInvalidArgument,
         "{} {} would let anyone on the network in, without a password or encryption: add "
         "--insecure to accept that",
         arguments.label(flag), arguments.text(flag));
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
       "The most memory for that. Half is for the past, and half lets the disk fall behind.", "1G"},
      {.name = "--log-level",
       .help = "The least that is logged to standard error.",
       .fallback = "info",
       .choices = {"info", "warning", "error"}},
  };
  return join({own, backend_options(), settings_options()});
}

server::DaemonOptions read_daemon_options(Arguments const& arguments, Settings const& settings) {
  server::DaemonOptions options{.rpc = read_listener(arguments, "--listen"),
                                .http = read_listener(arguments, "--http"),
                                .viewer_hosts = read_viewer_hosts(arguments)};
  if (arguments.has("--data-dir")) options.data_dir = arguments.text("--data-dir");
  options.recorder = {arguments.bytes("--record-buffer"),
                      arguments.number("--record-history", 0, 1e6)};
  if (options.recorder.buffer_bytes < (1U << 20))
    arguments.refuse("--record-buffer", "at least 1M");
  options.engine.settings = read_settings(arguments, settings);
  validate(options.engine.settings);
  require_effect_of_flags(arguments, options.engine.settings);

  server::set_log_level(read_log_level(arguments));
  auto const choice = read_backend(arguments);
  server::log(Severity::kInfo, choice.explanation);
  options.engine.backends = {choice.backend};
  return options;
}

}  // namespace halfturn::cli
