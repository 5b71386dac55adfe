#include "server/daemon.h"

#include <atomic>
#include <optional>

#include "pipeline/cluster/link/crew.h"
#include "pipeline/core/sleep.h"
#include "pipeline/live/engine.h"
#include "server/access.h"
#include "server/data_dir.h"
#include "server/delivery/volume_ring.h"
#include "server/features.h"
#include "server/http/http_server.h"
#include "server/http/viewer_site.h"
#include "server/intake/intake.h"
#include "server/log.h"
#include "server/metrics/status_metrics.h"
#include "server/rpc/rpc_server.h"
#include "server/rpc/streams.h"
#include "server/state/formats.h"
#include "server/status_reader.h"

namespace halfturn::server {
namespace {

constexpr Duration kLongestStall = std::chrono::seconds(10);

std::vector<std::unique_ptr<Feature>> make_features(FeatureContext const& context,
                                                    DaemonOptions const& options) {
  std::vector<std::unique_ptr<Feature>> features;
  features.push_back(make_acquisition_service(context, options.engine.settings));
  auto const rings = std::make_shared<RingMemory>(context.engine.backend());
  features.push_back(make_reconstruction_service(context, rings));
  features.push_back(make_saving_service(context, rings));
  features.push_back(make_steering_feature(context, options.recorder));
  features.push_back(make_layer_service(context));
  features.push_back(make_axis_service(context));
  auto const& [recastx, control, recast3d] = options.compat;
  if (recastx) features.push_back(make_recastx_server(context.engine, *recastx, control));
  if (recast3d) features.push_back(make_recast3d_server(context.engine, *recast3d));
  return features;
}

void add_traffic(cluster::Ranks::Traffic const& traffic, Metrics& metrics) {
  metrics.counter("rank_messages_total", "Messages between rank 0 and the others.",
                  traffic.messages);
  metrics.counter("rank_bytes_total", "The size of those messages.", traffic.bytes);
}

EngineOptions completed(EngineOptions options, StateFolder& state) {
  if (!options.log) options.log = log;
  state.restore(kSettingsFile, [&](std::filesystem::path const& path) {
    Revision const saved = read_saved_settings(path, options.settings, state.options());
    options.settings = saved.settings;
    options.first_revision = saved.number;
  });
  return options;
}

}  // namespace

/// Members are destroyed from the last: each may use those above it.
class Daemon::Parts {
 public:
  explicit Parts(DaemonOptions const& options)
      : access(options.security),
        data_dir(options.data_dir),
        state(data_dir.path(), options.state),
        engine(completed(options.engine, state)) {}

  /// Also winds up a daemon whose `start` has failed.
  ~Parts() {
    if (rpc) rpc->mark_stopping();
    streams.stop();
    for (auto const& source : sources) source->stop();
    engine.stop();
    for (auto const& feature : features) feature->stop();
  }

  void start(DaemonOptions const& options) {
    http.emplace(options.http, access.tls());
    for (auto const& source : options.sources) sources.push_back(make_zmq_source(source));
    if (options.arrange_sources) options.arrange_sources(sources);
    features = make_features({engine, data_dir, streams, status, state}, options);
    intake.emplace(engine, options.intake, options.engine.reorder_horizon);
    keep_stated_settings();
    for (auto& source : sources) source = intake->attach(std::move(source));
    features.push_back(make_labelling_service(*intake));
    std::vector<grpc::Service*> services;
    for (auto const& feature : features) {
      for (auto* service : feature->services()) services.push_back(service);
    }
    rpc.emplace(options.rpc, services, &access);
    for (auto const& source : sources) source->start(engine);
    viewer.emplace(rpc->local_channel(), access, options.viewer_hosts);
    http->start([this](HttpRequest const& request) { return respond(request); });
  }

  Access access;
  DataDir data_dir;
  StateFolder state;
  Engine engine;
  Streams streams;
  std::optional<Intake> intake;
  std::optional<StateFolder::Keeper> stated_keeper;
  std::vector<std::unique_ptr<FrameSource>> sources;
  std::vector<std::unique_ptr<Feature>> features;
  StatusReader status{engine, data_dir, streams, sources, features};
  std::atomic<Instant> status_asked = Instant::max();  ///< By `run`, while it awaits the answer.
  std::optional<RpcServer> rpc;
  std::optional<ViewerSite> viewer;
  std::optional<HttpServer> http;

 private:
  void keep_stated_settings() {
    StatedSettings& stated = intake->stated_settings();
    state.restore(kStatedFile, [&](std::filesystem::path const& path) {
      stated.resume(read_saved_stated(path, state.options()));
    });
    stated_keeper.emplace(state, kStatedFile,
                          [&stated] { return stated_contents(stated.adopted()); });
  }

  std::string health_trouble() const {
    if (streams.stopping()) return "stopping";
    EngineStatus const now = engine.status();
    if (!now.fault.empty()) return now.fault;
    if (now.stalled_for > kLongestStall) {
      return fmt::format("ingest has taken no frame for {} s, while frames wait",
                         std::chrono::floor<std::chrono::seconds>(now.stalled_for).count());
    }
    if (Clock().now() - kLongestStall > status_asked.load()) {
      return "the daemon's status cannot be read, so the API does not answer";
    }
    return rpc->trouble();
  }

  HttpResponse refuse(HttpRequest const& request, int code, std::string const& reason) {
    access.log_refusal(request.path, request.caller(), reason);
    HttpResponse response{.status = code, .body = reason + "\n"};
    if (code == 401) response.headers.emplace_back("WWW-Authenticate", "Bearer");
    return response;
  }

  HttpResponse respond(HttpRequest const& request) {
    if (request.path == "/healthz") {
      std::string const trouble = health_trouble();
      if (trouble.empty()) return {.body = "ok\n"};
      return {.status = 503, .body = trouble + "\n"};
    }
    if (access.tls() && !access.tls()->client_ca.empty() && !request.certificate) {
      return refuse(request, 403, "this daemon needs a client certificate");
    }
    if (request.path == "/metrics") {
      Caller const caller = access.identify(request.authorization);
      if (caller.role < Role::kRead) return refuse(request, 401, caller.refusal);
      Metrics metrics;
      add_status_metrics(status.read(), metrics);
      for (auto const& feature : features) feature->add_metrics(metrics);
      if (engine.crew()) add_traffic(engine.crew()->ranks()->traffic(), metrics);
      add_process_metrics(metrics);
      return {.content_type = "text/plain; version=0.0.4; charset=utf-8", .body = metrics.text()};
    }
    return viewer->respond(request);
  }
};

Daemon::Daemon(DaemonOptions const& options) : parts_(std::make_unique<Parts>(options)) {
  parts_->start(options);
}

Daemon::~Daemon() = default;

Address const& Daemon::rpc_address() const { return parts_->rpc->address(); }
Address const& Daemon::http_address() const { return parts_->http->address(); }
Engine& Daemon::engine() { return parts_->engine; }
v1::Status Daemon::status() { return parts_->status.read(); }

void Daemon::run(std::stop_token const& stop,
                 std::function<void(v1::Status const&)> const& report) {
  while (!stop.stop_requested()) {
    parts_->status_asked = Clock().now();
    auto const now = status();
    parts_->status_asked = Instant::max();
    if (!now.fault().empty()) fail(ErrorCode::kDevice, "{}", now.fault());
    if (report) report(now);
    sleep_for(std::chrono::milliseconds(200), stop);
  }
}

}  // namespace halfturn::server
