#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "pipeline/compute/memory_budget.h"
#include "pipeline/core/levels.h"
#include "pipeline/io/volume_writer.h"
#include "pipeline/live/engine.h"
#include "server/data_dir.h"
#include "server/delivery/local_readers.h"
#include "server/rpc/requests.h"
#include "server/rpc/serving.h"

namespace halfturn::server {

/// A call that waits for a volume.
struct VolumeCall {
  grpc::ServerContext& context;
  Stream const& stream;
  grpc::ServerWriter<v1::ReconstructVolumeResponse>& writer;
  std::shared_ptr<LocalReader> reader;  ///< Null unless the caller can take shared memory.
  MemoryBudget& shared_budget;
};

/// The engine's jobs, joined to where their volumes go: a client or a file. Thread-safe.
class VolumeJobs {
 public:
  VolumeJobs(Engine& engine, DataDir const& data_dir) : engine_(engine), data_dir_(data_dir) {}

  /// Returns when the job has ended, and throws unless all of the volume was sent.
  void stream(VolumeRequest const& request, std::shared_ptr<Snapshot const> snapshot,
              VolumeCall const& call);

  /// `output` is a client's name for a new file in the data folder.
  std::shared_ptr<Job> start_file(VolumeRequest const& request,
                                  std::shared_ptr<Snapshot const> snapshot,
                                  std::string const& output, OutputCompression compression);

  /// Waits up to a second for the job to end, even where its client has stopped reading.
  void cancel(Job& job);

  /// These also know the last jobs that wrote files, however many volumes were streamed since.
  std::shared_ptr<Job> find(std::uint64_t id) const;
  std::vector<std::shared_ptr<Job>> list() const;

  v1::Job describe(Job const& job) const;

 private:
  struct FileJob {
    std::shared_ptr<Job> job;
    std::string path;
    std::shared_ptr<ClipCounter const> clips;
  };

  Engine& engine_;
  DataDir const& data_dir_;

  mutable std::mutex mutex_;
  std::map<std::uint64_t, grpc::ServerContext*> calls_;  ///< Of the jobs that are being streamed.
  std::map<std::uint64_t, FileJob> files_;
};

}  // namespace halfturn::server
