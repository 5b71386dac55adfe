#include "halfturn/v1/reconstruction.grpc.pb.h"
#include "server/delivery/volume_delivery.h"
#include "server/features.h"
#include "server/metrics/metrics.h"
#include "server/rpc/result_file.h"
#include "server/rpc/volume_jobs.h"

namespace halfturn::server {
namespace {

using namespace std::chrono_literals;
using grpc::ServerContext;
using grpc::ServerWriter;

class Reconstruction final : public Feature, public v1::ReconstructionService::Service {
 public:
  Reconstruction(FeatureContext const& daemon, std::shared_ptr<RingMemory> memory)
      : engine_(daemon.engine),
        streams_(daemon.streams),
        jobs_(daemon.engine, daemon.data_dir),
        delivery_(daemon.engine, std::move(memory)) {}

  std::vector<grpc::Service*> services() override { return {this}; }

  void add_status(v1::Status& status) const override { delivery_.add_status(status); }

  void add_metrics(Metrics& metrics) const override {
    metrics.histogram("slice_latency_seconds",
                      "From receiving a frame to having sent a watched slice that shows it.",
                      slice_latency_);
  }

  grpc::Status ReconstructSlice(ServerContext* context, v1::ReconstructSliceRequest const* request,
                                ServerWriter<v1::ReconstructSliceResponse>* writer) override {
    return answer_stream(streams_, context, [&](Stream const& stream) {
      auto const slice = from_proto(request->slice(), "slice");
      auto const image = engine_.slice(slice, source_of(*request), [&] { stream.check(); });
      stream.write_image(*writer, image);
    });
  }

  grpc::Status WatchSlice(ServerContext* context, v1::WatchSliceRequest const* request,
                          ServerWriter<v1::WatchSliceResponse>* writer) override {
    return answer_stream(streams_, context,
                         [&](Stream const& stream) { watch_slice(*request, stream, *writer); });
  }

  grpc::Status ReconstructVolume(ServerContext* context,
                                 v1::ReconstructVolumeRequest const* request,
                                 ServerWriter<v1::ReconstructVolumeResponse>* writer) override {
    return answer_stream(streams_, context, [&](Stream const& stream) {
      auto const volume = from_proto(request->volume(), "volume");
      auto reader = delivery_.local_readers().claim(request->local_reader());
      jobs_.stream(volume, source_of(*request, &volume),
                   {*context, stream, *writer, std::move(reader), delivery_.memory()->host});
    });
  }

  grpc::Status WatchVolumes(ServerContext* context, v1::WatchVolumesRequest const* request,
                            ServerWriter<v1::WatchVolumesResponse>* writer) override {
    return answer_stream(streams_, context,
                         [&](Stream const& stream) { delivery_.watch(*request, stream, *writer); });
  }

  grpc::Status ReadVolumePart(ServerContext* context, v1::ReadVolumePartRequest const* request,
                              ServerWriter<v1::ReadVolumePartResponse>* writer) override {
    return answer_stream(streams_, context, [&](Stream const& stream) {
      delivery_.read_part(*request, stream, *writer);
    });
  }

  grpc::Status ListHalfTurns(ServerContext*, v1::ListHalfTurnsRequest const*,
                             v1::ListHalfTurnsResponse* response) override {
    return answer([&] {
      for (auto const& held : engine_.half_turns()) *response->add_half_turns() = to_proto(held);
    });
  }

  grpc::Status ReconstructPatches(ServerContext* context,
                                  v1::ReconstructPatchesRequest const* request,
                                  ServerWriter<v1::ReconstructPatchesResponse>* writer) override {
    return answer_stream(streams_, context, [&](Stream const& stream) {
      auto const origins = origins_of(*request);
      Patches const patches{extent_of(request->shape()), origins};
      auto const dtype = from_proto(request->data_type(), "data_type");
      auto snapshot = source_of(*request);
      if (!snapshot) snapshot = engine_.snapshot();
      PatchBatch const batch = patches_.render(*snapshot, patches, dtype, [&] { stream.check(); });
      snapshot.reset();  // A slow client must not hold views.
      v1::ReconstructPatchesResponse response;
      *response.mutable_header() = to_proto(batch, patches);
      stream.write_array(*writer, response, batch.voxels);
    });
  }

  grpc::Status CreateSnapshot(ServerContext* context, v1::CreateSnapshotRequest const* request,
                              v1::CreateSnapshotResponse* response) override {
    return answer([&] {
      auto const named = engine_.create_snapshot(request->name());
      log_action(*context, fmt::format("snapshot '{}' created", named.name));
      *response->mutable_snapshot() = to_proto(named);
    });
  }

  grpc::Status GetSnapshot(ServerContext*, v1::GetSnapshotRequest const* request,
                           v1::GetSnapshotResponse* response) override {
    return answer(
        [&] { *response->mutable_snapshot() = to_proto(engine_.find_snapshot(request->name())); });
  }

  grpc::Status ListSnapshots(ServerContext*, v1::ListSnapshotsRequest const*,
                             v1::ListSnapshotsResponse* response) override {
    return answer([&] {
      for (auto const& named : engine_.named_snapshots()) {
        *response->add_snapshots() = to_proto(named);
      }
    });
  }

  grpc::Status DeleteSnapshot(ServerContext* context, v1::DeleteSnapshotRequest const* request,
                              v1::DeleteSnapshotResponse*) override {
    return answer([&] {
      engine_.delete_snapshot(request->name());
      log_action(*context, fmt::format("snapshot '{}' deleted", request->name()));
    });
  }

  grpc::Status CreateJob(ServerContext* context, v1::CreateJobRequest const* request,
                         v1::CreateJobResponse* response) override {
    return answer([&] {
      if (!request->has_volume()) {
        fail(ErrorCode::kInvalidArgument, "volume is required; an empty one is the whole volume");
      }
      auto const volume = from_proto(request->volume(), "volume");
      auto const job = jobs_.start_file(volume, source_of(*request, &volume), request->output(),
                                        compression_named(request->compression()));
      *response->mutable_job() = jobs_.describe(*job);
      log_action(*context, fmt::format("job {} writes {}", response->job().id(),
                                       response->job().output_path()));
    });
  }

  grpc::Status GetJob(ServerContext*, v1::GetJobRequest const* request,
                      v1::GetJobResponse* response) override {
    return answer([&] { *response->mutable_job() = jobs_.describe(*jobs_.find(request->id())); });
  }

  grpc::Status ListJobs(ServerContext*, v1::ListJobsRequest const*,
                        v1::ListJobsResponse* response) override {
    return answer([&] {
      for (auto const& job : jobs_.list()) *response->add_jobs() = jobs_.describe(*job);
    });
  }

  grpc::Status WatchJob(ServerContext* context, v1::WatchJobRequest const* request,
                        ServerWriter<v1::WatchJobResponse>* writer) override {
    return answer_stream(streams_, context, [&](Stream const& stream) {
      auto const job = jobs_.find(request->id());
      v1::WatchJobResponse response;
      for (double sent = -1;; job->wait(kPollInterval)) {
        stream.check();
        *response.mutable_job() = jobs_.describe(*job);
        bool const ended = response.job().state() != v1::JOB_STATE_RUNNING;
        if (ended || response.job().progress() > sent) stream.write(*writer, response);
        if (ended) return;
        sent = response.job().progress();
      }
    });
  }

  grpc::Status CancelJob(ServerContext* context, v1::CancelJobRequest const* request,
                         v1::CancelJobResponse* response) override {
    return answer([&] {
      auto const job = jobs_.find(request->id());
      log_action(*context, fmt::format("job {} is to stop", request->id()));
      jobs_.cancel(*job);
      *response->mutable_job() = jobs_.describe(*job);
    });
  }

 private:
  /// The request's snapshot or half-turn, or null for the window as it is now.
  template <class Request>
  std::shared_ptr<Snapshot const> source_of(Request const& request,
                                            VolumeRequest const* volume = nullptr) const {
    if (request.has_half_turn() && !request.snapshot().empty()) {
      fail(ErrorCode::kInvalidArgument, "give a snapshot or a half-turn, not both");
    }
    std::shared_ptr<Snapshot const> snapshot;
    if (!request.snapshot().empty()) snapshot = engine_.find_snapshot(request.snapshot()).snapshot;
    if (request.has_half_turn()) snapshot = engine_.half_turn(request.half_turn(), volume);
    auto const revision = (snapshot ? snapshot->provenance.revision : engine_.settings())->number;
    if (revision < request.min_revision()) {
      fail(ErrorCode::kFailedPrecondition, "min_revision is {}, but the {} is at revision {}",
           request.min_revision(), request.snapshot().empty() ? "daemon" : "snapshot", revision);
    }
    return snapshot;
  }

  void watch_slice(v1::WatchSliceRequest const& request, Stream const& stream,
                   ServerWriter<v1::WatchSliceResponse>& writer) {
    auto const min_interval = from_proto(request.min_interval(), "min_interval", 0s, 1h);
    auto const watch = engine_.watch_slice(from_proto(request.slice(), "slice"));
    writer.SendInitialMetadata();  // Tells a client that the watch stands.
    v1::WatchSliceResponse notice;
    auto shown = WallTime::clock::now();
    for (;; stream.check()) {
      auto const image = watch->next(kPollInterval);
      if (!image) {
        auto const problem = watch->problem();
        if (problem.empty() || problem == notice.not_ready()) continue;
        notice.set_not_ready(problem);
        stream.write(writer, notice);
      } else if (image->provenance.revision->number >= request.min_revision()) {
        auto const next = Instant::clock::now() + min_interval;
        notice.Clear();
        stream.write_image(writer, *image);
        if (image->provenance.last_frame_time > shown) {
          shown = image->provenance.last_frame_time;
          slice_latency_.observe(WallTime::clock::now() - shown);
        }
        stream.sleep_until(next);
      }
    }
  }

  Engine& engine_;
  Streams& streams_;
  VolumeJobs jobs_;
  VolumeDelivery delivery_;
  PatchRenderer patches_;
  LatencyHistogram slice_latency_;
};

}  // namespace

std::unique_ptr<Feature> make_reconstruction_service(FeatureContext const& context,
                                                     std::shared_ptr<RingMemory> memory) {
  return std::make_unique<Reconstruction>(context, std::move(memory));
}

}  // namespace halfturn::server
