#include <fmt/chrono.h>

#include "halfturn/v1/recording.grpc.pb.h"
#include "pipeline/recording/recorder.h"
#include "server/rpc/serving.h"
#include "server/steering/messages.h"
#include "server/steering/services.h"

namespace halfturn::server {
namespace {

class Service final : public v1::RecordingService::Service {
 public:
  explicit Service(Recorder* recorder) : recorder_(recorder) {}

  grpc::Status StartRecording(grpc::ServerContext* context,
                              v1::StartRecordingRequest const* request,
                              v1::StartRecordingResponse* response) override {
    return answer([&] {
      require_recorder(recorder_);
      validate_seconds(request->before(), "before");
      validate_seconds(request->after(), "after");
      WallTime const now = std::chrono::system_clock::now();
      RecordingRequest recording{
          .name = request->name().empty() ? file_stamp(now) : request->name(),
          .trigger = now,
          .before_s = request->before()};
      if (request->has_after()) recording.after_s = request->after();
      *response->mutable_recording() = to_proto(recorder_->start(recording));
      response->set_path(recorder_->first_path(recording.name));
      log_action(*context, "started recording to " + response->path());
    });
  }

  grpc::Status StopRecording(grpc::ServerContext* context, v1::StopRecordingRequest const* request,
                             v1::StopRecordingResponse* response) override {
    return answer([&] {
      require_recorder(recorder_);
      for (RecordingStatus const& status : recorder_->stop(request->name())) {
        *response->add_recordings() = to_proto(status);
        log_action(*context, "stopped the recording " + status.name);
      }
    });
  }

  grpc::Status ListRecordings(grpc::ServerContext*, v1::ListRecordingsRequest const*,
                              v1::ListRecordingsResponse* response) override {
    return answer([&] {
      if (recorder_ == nullptr) return;
      RecorderStatus const status = recorder_->status(/*paths=*/true);
      for (auto const& recording : status.recordings) {
        *response->add_recordings() = to_proto(recording);
      }
      response->set_directory(recorder_->directory());
      response->set_history(status.history_s);
    });
  }

 private:
  Recorder* recorder_;
};

}  // namespace

std::unique_ptr<grpc::Service> make_recording_service(Recorder* recorder) {
  return std::make_unique<Service>(recorder);
}

void require_recorder(Recorder const* recorder) {
  if (recorder != nullptr) return;
  fail(ErrorCode::kFailedPrecondition,
       "this daemon writes no files, so it cannot record: start it with --data-dir");
}

std::string file_stamp(WallTime time) {
  auto const milliseconds = std::chrono::floor<std::chrono::milliseconds>(time.time_since_epoch());
  return fmt::format("{:%Y%m%dT%H%M%S}.{:03}Z",
                     fmt::gmtime(std::chrono::system_clock::to_time_t(time)),
                     milliseconds.count() % 1000);
}

}  // namespace halfturn::server
