// The gRPC services that RECASTX's GUI calls.

#include <bit>
#include <cmath>

#include "pipeline/settings/table.h"
#include "pipeline/stream/frame/pixel_cast.h"
#include "recastx/rpc/viewer.grpc.pb.h"
#include "server/compat/compat.h"
#include "server/compat/recastx_viewers.h"
#include "server/log.h"
#include "server/rpc/rpc_server.h"

namespace halfturn::server {
namespace {

namespace rpc = recastx::rpc;
using google::protobuf::Empty;
using grpc::ServerContext;
using grpc::Status;

/// The GUI takes messages of up to 65 MiB.
constexpr std::size_t kMaxPreviewPixels = std::size_t{32} << 20;

/// The GUI exits on any status but these.
Status survivable(std::function<void()> const& body) {
  try {
    body();
    return Status::OK;
  } catch (Error const& error) {
    if (error.code() == ErrorCode::kInvalidArgument) return {grpc::INVALID_ARGUMENT, error.what()};
    return {grpc::UNAVAILABLE, error.what()};
  } catch (std::exception const& error) {
    return {grpc::UNKNOWN, error.what()};
  }
}

/// It has a listener of its own, since the GUI knows neither tokens nor TLS.
class RecastxServer final : public Feature,
                            public rpc::Control::Service,
                            public rpc::Imageproc::Service,
                            public rpc::ProjectionTransfer::Service,
                            public rpc::Reconstruction::Service {
 public:
  RecastxServer(Engine& engine, Address const& address, bool control)
      : engine_(engine), control_(control), viewers_(engine) {
    try {
      server_.emplace(
          address, std::vector<grpc::Service*>{static_cast<rpc::Control::Service*>(this),
                                               static_cast<rpc::Imageproc::Service*>(this),
                                               static_cast<rpc::ProjectionTransfer::Service*>(this),
                                               static_cast<rpc::Reconstruction::Service*>(this)});
    } catch (Error const&) {
      fail(ErrorCode::kUnavailable,
           "cannot listen for RECASTX on {}: the port is in use, or is not this machine's to take",
           address.text());
    }
    log(Severity::kInfo, "serving RECASTX's GUI on " + server_->address().text());
  }

  Status GetServerState(ServerContext* call, Empty const*, rpc::ServerState* reply) override {
    return wish(call, [&](RecastxWishes const& wishes) {
      reply->set_state(rpc::ServerState::READY);
      if (wishes.acquiring) reply->set_state(rpc::ServerState::ACQUIRING);
      if (wishes.processing) reply->set_state(rpc::ServerState::PROCESSING);
    });
  }

  // These four gate what this GUI is sent. The daemon itself never pauses.

  Status StartAcquiring(ServerContext* call, Empty const*, Empty*) override {
    return wish(call, [](RecastxWishes& wishes) { wishes.acquiring = true; });
  }

  Status StopAcquiring(ServerContext* call, Empty const*, Empty*) override {
    return wish(call, [](RecastxWishes& wishes) { wishes.acquiring = false; });
  }

  Status StartProcessing(ServerContext* call, Empty const*, Empty*) override {
    return wish(call, [](RecastxWishes& wishes) { wishes.processing = true; });
  }

  Status StopProcessing(ServerContext* call, Empty const*, Empty*) override {
    return wish(call, [](RecastxWishes& wishes) { wishes.processing = wishes.acquiring = false; });
  }

  Status SetScanMode(ServerContext* call, rpc::ScanMode const* mode, Empty*) override {
    return set(call, [&](Settings& settings) {
      settings.window_mode = mode->mode() == rpc::ScanMode::CONTINUOUS ? WindowMode::kContinuous
                                                                       : WindowMode::kDiscrete;
    });
  }

  Status SetDownsampling(ServerContext* call, rpc::DownsamplingParams const* by, Empty*) override {
    return set(call, [&](Settings& settings) {
      if (by->col() != by->row() || !std::has_single_bit(by->col())) {
        fail(ErrorCode::kInvalidArgument,
             "rows and columns are binned alike, by a power of two, not by {} and {}", by->row(),
             by->col());
      }
      set_setting(settings, "binning", std::int64_t{std::countr_zero(by->col())});
    });
  }

  Status SetCorrection(ServerContext* call, rpc::CorrectionParams const* asked, Empty*) override {
    return set(call, [&](Settings& settings) {
      settings.minus_log = asked->minus_log();
      settings.axis_mode = AxisMode::kManual;
      settings.rotation_axis.reset();
      if (asked->offset() == 0) return;
      auto const format = engine_.status().format;
      double const columns = format ? format->columns : viewers_.wishes(call->peer()).columns;
      if (columns == 0) {
        fail(ErrorCode::kInvalidArgument, "an offset needs the column count, or a first frame");
      }
      set_setting(settings, "rotation-axis",
                  (columns - 1) / 2 - std::ldexp(asked->offset(), settings.binning));
    });
  }

  Status SetRampFilter(ServerContext* call, rpc::RampFilterParams const* filter, Empty*) override {
    return set(call, [&](Settings& settings) {
      set_setting(settings, "fbp-filter", filter->name() == "ramlak" ? "ramp" : filter->name());
    });
  }

  Status SetProjectionGeometry(ServerContext* call, rpc::ProjectionGeometry const* geometry,
                               Empty*) override {
    std::uint32_t const angles = geometry->angle_count();
    wish(call, [&](RecastxWishes& wishes) {
      if (angles > 0) wishes.angle_count = angles;
      if (geometry->col_count() > 0) wishes.columns = geometry->col_count();
    });
    // Its beam's shape is of no use, since it always gives 1 for the distances.
    return set(call, [&](Settings& settings) {
      if (angles > 0)
        settings.angle_step_deg = (geometry->angle_range() == 1 ? 360.0 : 180.0) / angles;
    });
  }

  /// The newest is sent instead, and the GUI shows which that is.
  Status SetProjection(ServerContext*, rpc::Projection const*, Empty*) override {
    return Status::OK;
  }

  Status GetProjectionData(ServerContext* call, Empty const*,
                           grpc::ServerWriter<rpc::ProjectionData>* writer) override {
    return survivable([&] {
      auto const image = viewers_.next_projection(call->peer());
      std::size_t const pixels = image ? image->bytes() / size_of(image->dtype) : 0;
      if (pixels == 0 || pixels > kMaxPreviewPixels) return;
      std::uint64_t const number = image->provenance.last_frame;
      std::uint32_t const angles = viewers_.wishes(call->peer()).angle_count;
      rpc::ProjectionData data;
      data.set_id(static_cast<std::uint32_t>(angles > 0 ? number % angles : number));
      data.set_row_count(image->rows);
      data.set_col_count(image->columns);
      data.mutable_data()->resize(pixels * sizeof(std::uint16_t));
      cast_pixels(image->pixels.get(), image->dtype, pixels,
                  reinterpret_cast<std::byte*>(data.mutable_data()->data()), DType::kUint16);
      writer->Write(data);
    });
  }

  Status SetReconGeometry(ServerContext* call, rpc::ReconGeometry const* sizes, Empty*) override {
    auto const first = [](auto const& values, int usual, int most) {
      return values.empty() || values[0] == 0
                 ? usual
                 : static_cast<int>(std::min<std::uint32_t>(values[0], most));
    };
    return wish(call, [&](RecastxWishes& wishes) {
      wishes.scene.slice_size = first(sizes->slice_size(), 0, kMaxViewerSliceSize);
      wishes.volume_size =
          first(sizes->volume_size(), kUsualViewerVolumeSize, kMaxViewerVolumeSize);
    });
  }

  Status SetSlice(ServerContext* call, rpc::Slice const* slice, Empty*) override {
    return wish(call, [&](RecastxWishes& wishes) {
      auto const& numbers = slice->orientation();
      wishes.scene.slices[static_cast<int>(slice->timestamp() % 3)] = {
          read_orientation(std::vector(numbers.begin(), numbers.end())), slice->timestamp()};
    });
  }

  Status SetVolume(ServerContext* call, rpc::Volume const* volume, Empty*) override {
    return wish(call, [&](RecastxWishes& wishes) { wishes.volume = volume->required(); });
  }

  Status GetReconData(ServerContext* call, Empty const*,
                      grpc::ServerWriter<rpc::ReconData>* writer) override {
    return survivable([&] {
      auto const [request, news] = viewers_.next_update(call->peer());
      for (auto const& [id, picture] : news.slices) {
        rpc::ReconData data;
        fill(picture, 0, *data.mutable_slice());
        data.mutable_slice()->set_timestamp(request.slices.at(id).serial);
        if (!writer->Write(data)) return;
      }
      for (int z = 0; news.volume && z < news.volume->size; ++z) {
        rpc::ReconData data;
        rpc::ReconVolumeShard& shard = *data.mutable_volume_shard();
        shard.set_pos(fill(*news.volume, z, shard));
        shard.set_slice_count(news.volume->size);
        if (!writer->Write(data)) return;
      }
    });
  }

 private:
  Status wish(ServerContext const* call, std::function<void(RecastxWishes&)> const& change) {
    return survivable([&] { viewers_.edit(call->peer(), change); });
  }

  /// The GUI cannot read settings, and sends its own defaults at each start. So unless it has been
  /// given control, they are only acknowledged.
  Status set(ServerContext const* call, std::function<void(Settings&)> const& change) const {
    return survivable([&] {
      if (!control_) return;
      std::uint64_t const before = engine_.settings()->number;
      if (std::uint64_t const after = engine_.update_settings(change)->number; after != before) {
        log(Severity::kInfo,
            fmt::format("RECASTX at {}: settings revision {}", call->peer(), after));
      }
    });
  }

  /// Puts one plane in a message, and returns the index of its first value.
  template <class Message>
  static std::uint32_t fill(Picture const& picture, int plane, Message& message) {
    std::uint32_t const values = picture.size * picture.size;
    message.set_data(reinterpret_cast<char const*>(&picture.values[plane * values]),
                     values * sizeof(float));
    message.set_row_count(picture.size);
    message.set_col_count(picture.size);
    return plane * values;
  }

  Engine& engine_;
  bool control_;
  RecastxViewers viewers_;
  std::optional<RpcServer> server_;  ///< Last: its calls use the rest.
};

}  // namespace

std::unique_ptr<Feature> make_recastx_server(Engine& engine, Address const& address, bool control) {
  return std::make_unique<RecastxServer>(engine, address, control);
}

}  // namespace halfturn::server
