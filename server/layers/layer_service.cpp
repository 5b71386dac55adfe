#include "halfturn/v1/layers.grpc.pb.h"
#include "pipeline/core/host_memory.h"
#include "pipeline/live/results/renderer.h"
#include "server/features.h"
#include "server/layers/layer_store.h"
#include "server/metrics/metrics.h"
#include "server/rpc/like.h"
#include "server/rpc/requests.h"
#include "server/rpc/serving.h"

namespace halfturn::server {
namespace {

/// Layers may have this share of the host's memory.
constexpr std::size_t kMemoryDivisor = 8;

LayerInfo info_of(v1::PublishLayerRequest const& first) {
  if (!first.has_header()) fail(ErrorCode::kInvalidArgument, "the first request needs a header");
  v1::Layer const& header = first.header();
  std::optional<DType> const dtype = from_proto(header.data_type(), "data_type");
  if (!dtype) fail(ErrorCode::kInvalidArgument, "data_type is required");
  // Every listing repeats the provenance, and a table of vectors is as long as the scan.
  v1::Provenance brief = header.provenance();
  if (brief.settings().has_vectors()) brief.mutable_settings()->clear_vectors();
  return {header.name(), *dtype, from_proto(header.placement(), "placement"),
          from_proto(brief, "like")};
}

v1::Layer layer_message(LayerInfo const& info) {
  v1::Layer message;
  message.set_name(info.name);
  message.set_data_type(to_proto(info.dtype));
  *message.mutable_placement() = to_proto(info.grid);
  *message.mutable_provenance() = to_proto(info.provenance);
  message.set_number(info.number);
  message.set_low(info.range.low);
  message.set_high(info.range.high);
  return message;
}

Plane plane_asked(v1::SliceSpec const& spec, Extent3 shape) {
  SliceRequest const request = from_proto(spec, "slice");
  if (request.encoding != Encoding{}) {
    fail(ErrorCode::kInvalidArgument, "slice.encoding does not apply to layers");
  }
  validate(request);
  return plane_of(request, shape);
}

class Service final : public v1::LayerService::Service, public Feature {
 public:
  explicit Service(Streams& streams) : streams_(streams), store_(host_memory() / kMemoryDivisor) {}

  std::vector<grpc::Service*> services() override { return {this}; }

  void add_metrics(Metrics& metrics) const override {
    metrics.gauge("layers", "Layers that clients have published.", store_.names());
    metrics.gauge("layer_bytes", "Host memory that layers and their uploads take.", store_.bytes());
    metrics.gauge("layer_limit_bytes", "Host memory that layers may take.", store_.max_bytes());
  }

  grpc::Status PublishLayer(grpc::ServerContext* context,
                            grpc::ServerReader<v1::PublishLayerRequest>* reader,
                            v1::PublishLayerResponse* response) override {
    return answer_stream(streams_, context, [&](Stream const& stream) {
      v1::PublishLayerRequest request;
      if (!reader->Read(&request)) stream.check();
      LayerStore::Upload upload(store_, info_of(request));
      do {
        stream.check();
        upload.add(std::as_bytes(std::span(request.data())));
      } while (reader->Read(&request));
      stream.check();
      *response->mutable_layer() = layer_message(upload.finish());
    });
  }

  grpc::Status ListLayers(grpc::ServerContext*, v1::ListLayersRequest const*,
                          v1::ListLayersResponse* response) override {
    return answer([&] {
      for (LayerInfo const& info : store_.list()) *response->add_layers() = layer_message(info);
    });
  }

  grpc::Status ReadLayerSlice(grpc::ServerContext* context,
                              v1::ReadLayerSliceRequest const* request,
                              grpc::ServerWriter<v1::ReadLayerSliceResponse>* writer) override {
    return answer_stream(streams_, context, [&](Stream const& stream) {
      std::shared_ptr<Layer const> layer = store_.find(
          request->name(),
          request->has_half_turn() ? std::optional(request->half_turn()) : std::nullopt);
      Grid const volume = request->has_placement() ? from_proto(request->placement(), "placement")
                                                   : layer->info.grid;
      Plane const plane = plane_asked(request->slice(), volume.shape);
      Grid const pixels = volume.part(plane);
      v1::ReadLayerSliceResponse response;
      *response.mutable_layer() = layer_message(layer->info);
      *response.mutable_header() =
          image_header({.rows = plane.rows,
                        .columns = plane.columns,
                        .dtype = layer->info.holds_labels() ? DType::kUint32 : DType::kFloat32,
                        .plane = plane,
                        .provenance = layer->info.provenance});

      // A client that stops reading must not keep a dropped layer in memory.
      std::weak_ptr<Layer const> const kept = layer;
      constexpr std::int64_t kChunkPixels = kChunkBytes / Layer::kPixelBytes;
      for (std::int64_t first = 0; first < pixels.shape.count(); first += kChunkPixels) {
        if (!layer) layer = kept.lock();
        if (!layer) {
          fail(ErrorCode::kNotFound, "the layer \"{}\" was dropped while it was being read",
               request->name());
        }
        std::string& data = *response.mutable_data();
        data.resize(std::min(kChunkPixels, pixels.shape.count() - first) * Layer::kPixelBytes);
        layer->slice(pixels, first, std::as_writable_bytes(std::span(data)));
        layer.reset();
        stream.write(*writer, response);
        response.Clear();
      }
    });
  }

  grpc::Status DeleteLayer(grpc::ServerContext* context, v1::DeleteLayerRequest const* request,
                           v1::DeleteLayerResponse*) override {
    return answer([&] {
      store_.remove(request->name());
      log_action(*context, "deleted the layer " + request->name());
    });
  }

 private:
  Streams& streams_;
  LayerStore store_;
};

}  // namespace

std::unique_ptr<Feature> make_layer_service(FeatureContext const& context) {
  return std::make_unique<Service>(context.streams);
}

}  // namespace halfturn::server
