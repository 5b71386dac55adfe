#pragma once

#include <atomic>
#include <condition_variable>
#include <future>
#include <limits>
#include <memory>
#include <mutex>
#include <thread>

#include "pipeline/live/engine.h"
#include "server/delivery/volume_ring.h"
#include "server/saving/series_files.h"

namespace halfturn::server {

/// One series that the daemon writes. Each volume is made while the one before it is being written.
/// Thread-safe.
class Saving {
 public:
  /// Throws where the name or the request is refused.
  Saving(std::uint64_t id, Engine& engine, std::shared_ptr<RingMemory> memory,
         std::filesystem::path const& path, OutputCompression compression,
         WatchRequest const& request);

  /// Makes it end with the half-turns that are complete by now.
  void finish();
  /// Makes it end with the volume that is being written. The rest of those are listed as missed.
  void abandon() { thread_.request_stop(); }

  /// True once it has ended, and its file is closed.
  bool wait(Duration timeout) const;
  v1::Saving status() const;

 private:
  WatchRequest shared_among_ranks(WatchRequest request, OutputCompression compression);
  void run(std::stop_token const& stop);
  void save(std::stop_token const& stop);
  void write(VolumeInfo const& volume);
  void wait_for_writing();
  void publish();
  std::uint64_t completed() const;

  std::uint64_t id_;
  Engine& engine_;
  SeriesFiles files_;
  std::unique_ptr<VolumeWatch> watch_;
  std::optional<VolumeRing> ring_;
  std::future<void> writing_;
  std::atomic<std::uint64_t> end_ = std::numeric_limits<std::uint64_t>::max();

  mutable std::mutex mutex_;
  mutable std::condition_variable changed_;
  v1::Saving status_;
  std::jthread thread_;
};

}  // namespace halfturn::server
