#include "server/rpc/volume_jobs.h"

#include <atomic>
#include <future>
#include <optional>

#include "pipeline/io/volume_formats.h"
#include "server/delivery/shared_memory.h"
#include "server/log.h"
#include "server/rpc/result_file.h"

namespace halfturn::server {
namespace {

using namespace std::chrono_literals;
using Response = v1::ReconstructVolumeResponse;

/// A client that takes no chunk for this long loses its job, which holds views and device memory.
constexpr Duration kStallLimit = 60s;

/// Each shared volume that a reader keeps costs it a descriptor, which small ones are not worth.
constexpr std::size_t kLeastSharedBytes = std::size_t{64} << 20;

constexpr std::size_t kEndedFileJobs = 64;

/// What a call's handler and its job's thread share.
struct Transfer {
  std::promise<std::uint64_t> job_id;
  std::atomic<Instant> writing_since = Instant::max();
};

/// Writes from the job's thread, so that a slow client slows its own job and nothing else.
class StreamSink final : public VolumeSink {
 public:
  StreamSink(VolumeCall const& call, std::shared_ptr<Transfer> transfer)
      : call_(call), transfer_(std::move(transfer)) {}

  ~StreamSink() override { call_.shared_budget.give_back(counted_); }

  void begin(VolumeInfo const& info) override {
    share(info.slice_bytes() * info.shape.slices);
    *response_.mutable_header() = to_proto(info);
    response_.set_job_id(transfer_->job_id.get_future().get());
    response_.set_shared(shared_.has_value());
    call_.stream.write(call_.writer, response_);
    response_.Clear();
  }

  void write(Slab const& slab) override {
    if (shared_) {
      shared_->write(response_.shared_bytes(), slab.voxels);
      response_.set_shared_bytes(response_.shared_bytes() + slab.voxels.size());
      transfer_->writing_since = Instant::clock::now();
      call_.stream.write(call_.writer, response_);
    }
    for (auto rest = slab.voxels; !shared_ && !rest.empty();) {
      auto const chunk = rest.first(std::min(rest.size(), kChunkBytes));
      transfer_->writing_since = Instant::clock::now();
      call_.stream.write_array(call_.writer, response_, chunk);
      rest = rest.subspan(chunk.size());
    }
    transfer_->writing_since = Instant::max();
  }

  void finish() override {}

 private:
  /// A volume that would crowd the host goes through the call, piece by piece.
  void share(std::size_t bytes) {
    MemoryBudget& budget = call_.shared_budget;
    if (!call_.reader || bytes < kLeastSharedBytes || bytes > budget.use().available() / 2) return;
    budget.take(bytes);
    counted_ = bytes;
    call_.reader->send(shared_.emplace(bytes).file());
  }

  VolumeCall const& call_;
  std::shared_ptr<Transfer> transfer_;
  Response response_;
  std::optional<SharedMemory> shared_;
  std::size_t counted_ = 0;
};

class FileSink final : public VolumeSink {
 public:
  FileSink(std::filesystem::path path, OutputCompression compression,
           std::shared_ptr<ClipCounter> clips)
      : path_(std::move(path)), compression_(compression), clips_(std::move(clips)) {}

  void begin(VolumeInfo const& info) override {
    writer_ =
        make_volume_writer(path_, describe_file(to_proto(info), compression_), IfExists::kRefuse);
  }

  void write(Slab const& slab) override {
    writer_->write(slab.first_slice, slab.slices, slab.voxels.data());
    clips_->add(slab.voxels.data(), slab.voxels.size());
  }

  void finish() override {
    writer_->commit();
    log(Severity::kInfo, "wrote " + path_.string());
  }

 private:
  std::filesystem::path path_;
  OutputCompression compression_;
  std::shared_ptr<ClipCounter> clips_;
  std::unique_ptr<VolumeWriter> writer_;
};

v1::JobState state_of(JobState state) {
  switch (state) {
    case JobState::kRunning:
      return v1::JOB_STATE_RUNNING;
    case JobState::kSucceeded:
      return v1::JOB_STATE_SUCCEEDED;
    case JobState::kFailed:
      return v1::JOB_STATE_FAILED;
    default:
      return v1::JOB_STATE_CANCELLED;
  }
}

}  // namespace

void VolumeJobs::stream(VolumeRequest const& request, std::shared_ptr<Snapshot const> snapshot,
                        VolumeCall const& call) {
  grpc::ServerContext& context = call.context;
  Stream const& stream = call.stream;
  auto const transfer = std::make_shared<Transfer>();
  auto const job = engine_.start_volume(request, std::make_shared<StreamSink>(call, transfer),
                                        std::move(snapshot));
  // The job uses this call's writer, so there is no way out of here until it has ended.
  auto const id = job->status().id;
  std::unique_lock lock(mutex_);
  calls_[id] = &context;
  lock.unlock();
  transfer->job_id.set_value(id);
  while (!job->wait(kPollInterval)) {
    if (Instant::clock::now() - kStallLimit > transfer->writing_since.load()) context.TryCancel();
    if (stream.ended()) job->cancel();
  }
  lock.lock();
  calls_.erase(id);
  lock.unlock();

  auto const status = job->status();
  if (status.state == JobState::kSucceeded) return;
  stream.check();
  throw Error(status.error_code, status.error);
}

std::shared_ptr<Job> VolumeJobs::start_file(VolumeRequest const& request,
                                            std::shared_ptr<Snapshot const> snapshot,
                                            std::string const& output,
                                            OutputCompression compression) {
  std::scoped_lock const lock(mutex_);
  auto const path = data_dir_.new_file("output", output);
  std::vector<std::uint64_t> ended;
  for (auto const& [id, file] : files_) {
    if (file.job->status().state != JobState::kRunning) {
      ended.push_back(id);
    } else if (file.path == path) {
      fail(ErrorCode::kAlreadyExists, "job {} is writing {} already", id, file.path);
    }
  }
  for (std::size_t i = 0; i + kEndedFileJobs < ended.size(); ++i) files_.erase(ended[i]);

  require_compressible(path, compression);
  auto const clips = std::make_shared<ClipCounter>(request.dtype.value_or(DType::kFloat32));
  auto job = engine_.start_volume(request, std::make_shared<FileSink>(path, compression, clips),
                                  std::move(snapshot));
  files_[job->status().id] = {job, path, clips};
  return job;
}

std::shared_ptr<Job> VolumeJobs::find(std::uint64_t id) const {
  std::scoped_lock const lock(mutex_);
  auto const found = files_.find(id);
  return found != files_.end() ? found->second.job : engine_.find_job(id);
}

std::vector<std::shared_ptr<Job>> VolumeJobs::list() const {
  std::map<std::uint64_t, std::shared_ptr<Job>> by_id;
  for (auto const& job : engine_.jobs()) by_id[job->status().id] = job;
  std::scoped_lock const lock(mutex_);
  for (auto const& [id, file] : files_) by_id[id] = file.job;
  std::vector<std::shared_ptr<Job>> jobs;
  jobs.reserve(by_id.size());
  for (auto const& [id, job] : by_id) jobs.push_back(job);
  return jobs;
}

void VolumeJobs::cancel(Job& job) {
  job.cancel();
  if (job.wait(500ms)) return;
  {
    std::scoped_lock const lock(mutex_);
    auto const call = calls_.find(job.status().id);
    if (call != calls_.end()) call->second->TryCancel();
  }
  job.wait(500ms);
}

v1::Job VolumeJobs::describe(Job const& job) const {
  auto const status = job.status();
  v1::Job message;
  message.set_id(status.id);
  message.set_state(state_of(status.state));
  message.set_progress(status.progress);
  message.mutable_residuals()->Add(status.residuals.begin(), status.residuals.end());
  if (status.regularisation) message.set_regularisation(*status.regularisation);
  if (status.state == JobState::kFailed || status.state == JobState::kCancelled) {
    message.set_error_code(status_code(status.error_code));
    message.set_error(status.error);
  }
  *message.mutable_volume() = to_proto(status.volume);
  std::scoped_lock const lock(mutex_);
  if (auto const found = files_.find(status.id); found != files_.end()) {
    message.set_output_path(found->second.path);
    message.set_clipped_low(found->second.clips->total().low);
    message.set_clipped_high(found->second.clips->total().high);
  }
  return message;
}

}  // namespace halfturn::server
