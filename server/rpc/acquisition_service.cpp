#include "halfturn/v1/acquisition.grpc.pb.h"
#include "pipeline/live/engine.h"
#include "server/features.h"
#include "server/metrics/metrics.h"
#include "server/rpc/serving.h"
#include "server/rpc/settings_message.h"
#include "server/state/formats.h"
#include "server/status_reader.h"

namespace halfturn::server {
namespace {

using namespace std::chrono_literals;
using grpc::ServerContext;
using grpc::ServerWriter;

FrameType frame_type_of(v1::FrameType type) {
  switch (type) {
    case v1::FRAME_TYPE_UNSPECIFIED:
    case v1::FRAME_TYPE_PROJECTION:
      return FrameType::kProjection;
    case v1::FRAME_TYPE_FLAT:
      return FrameType::kFlat;
    case v1::FRAME_TYPE_DARK:
      return FrameType::kDark;
    default:
      fail(ErrorCode::kInvalidArgument, "frame_type has the unknown value {}",
           static_cast<int>(type));
  }
}

/// Such as " binning=1 fbp-filter=hann".
std::string differences(Settings const& before, Settings const& after) {
  std::string text;
  for (auto const& setting : setting_table()) {
    if (setting.get(before) == setting.get(after)) continue;
    text += fmt::format(" {}={}", setting.name, setting.print(after));
  }
  return text;
}

template <class Response>
void fill(Revision const& revision, Response& response) {
  *response.mutable_settings() = to_proto(revision.settings);
  response.set_revision(revision.number);
}

class Acquisition final : public Feature, public v1::AcquisitionService::Service {
 public:
  Acquisition(FeatureContext const& daemon, Settings started)
      : daemon_(daemon),
        started_(std::move(started)),
        keeper_(daemon.state, kSettingsFile, [this] { return contents(); }) {}

  std::vector<grpc::Service*> services() override { return {this}; }

  void add_status(v1::Status& status) const override {
    for (std::string const& warning : daemon_.state.warnings()) status.add_warnings(warning);
  }

  void add_metrics(Metrics& metrics) const override {
    metrics.gauge("state_failing", "1 while settings, monitors or references cannot be saved.",
                  daemon_.state.failing() ? 1 : 0);
  }

  grpc::Status GetSettings(ServerContext*, v1::GetSettingsRequest const*,
                           v1::GetSettingsResponse* response) override {
    return answer([&] { fill(*daemon_.engine.settings(), *response); });
  }

  grpc::Status DescribeSettings(ServerContext*, v1::DescribeSettingsRequest const*,
                                v1::DescribeSettingsResponse* response) override {
    return answer([&] {
      for (auto const& setting : setting_table()) *response->add_settings() = to_proto(setting);
    });
  }

  grpc::Status UpdateSettings(ServerContext* context, v1::UpdateSettingsRequest const* request,
                              v1::UpdateSettingsResponse* response) override {
    return answer([&] {
      auto const& paths = request->update_mask().paths();
      std::vector<std::string> const mask(paths.begin(), paths.end());
      std::string changes;
      auto const edit = [&](Settings& settings) {
        auto const before = settings;
        apply_update(request->settings(), mask, settings);
        changes = differences(before, settings);
      };
      auto const revision = daemon_.engine.update_settings(edit, request->validate_only());
      if (!request->validate_only() && !changes.empty()) {
        log_action(*context, fmt::format("settings revision {}:{}", revision->number, changes));
        keeper_.sync();
      }
      fill(*revision, *response);
    });
  }

  grpc::Status GetStatus(ServerContext*, v1::GetStatusRequest const*,
                         v1::GetStatusResponse* response) override {
    return answer([&] { *response->mutable_status() = daemon_.status.read(); });
  }

  grpc::Status WatchStatus(ServerContext* context, v1::WatchStatusRequest const* request,
                           ServerWriter<v1::WatchStatusResponse>* writer) override {
    return answer_stream(daemon_.streams, context, [&](Stream const& stream) {
      Duration const interval =
          request->has_interval() ? from_proto(request->interval(), "interval", 10ms, 1h) : 500ms;
      for (v1::WatchStatusResponse response;;) {
        auto const next = Instant::clock::now() + interval;
        *response.mutable_status() = daemon_.status.read();
        stream.write(*writer, response);
        stream.sleep_until(next);
      }
    });
  }

  grpc::Status ReadFrame(ServerContext* context, v1::ReadFrameRequest const* request,
                         ServerWriter<v1::ReadFrameResponse>* writer) override {
    return answer_stream(daemon_.streams, context, [&](Stream const& stream) {
      auto const encoding = from_proto(request->encoding(), "encoding");
      auto const type = frame_type_of(request->frame_type());
      stream.write_image(*writer, daemon_.engine.latest_frame(type, encoding));
    });
  }

  grpc::Status ReadSinogram(ServerContext* context, v1::ReadSinogramRequest const* request,
                            ServerWriter<v1::ReadSinogramResponse>* writer) override {
    return answer_stream(daemon_.streams, context, [&](Stream const& stream) {
      auto const encoding = from_proto(request->encoding(), "encoding");
      auto const row = request->has_row() ? std::optional(request->row()) : std::nullopt;
      stream.write_image(*writer, daemon_.engine.sinogram(row, encoding));
    });
  }

 private:
  /// On the keeper's thread.
  StateContents contents() {
    auto const revision = daemon_.engine.settings();
    if (std::exchange(described_, revision) != revision) {
      contents_ = settings_contents(*revision, started_, daemon_.state.options());
    }
    return contents_;
  }

  FeatureContext daemon_;
  Settings started_;
  std::shared_ptr<Revision const> described_;
  StateContents contents_;
  StateFolder::Keeper keeper_;
};

}  // namespace

std::unique_ptr<Feature> make_acquisition_service(FeatureContext const& context,
                                                  Settings const& started) {
  return std::make_unique<Acquisition>(context, started);
}

}  // namespace halfturn::server
