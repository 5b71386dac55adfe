#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "pipeline/batch/file_plan.h"
#include "pipeline/batch/stage_time.h"
#include "pipeline/batch/workbench.h"

namespace halfturn {

/// The same band of rows of some frames.
struct BandRequest {
  std::span<int const> frames;
  int first_row = 0;
  FrameFormat format;  ///< Of the band.
};

/// Reads bands ahead on many threads, straight into pinned memory, and brings them to the device in
/// the order asked for. The queue that uses them must be drained before this is destroyed.
class BandReader {
 public:
  /// Is given a batch: its place in the request, and each frame's pixels in device memory.
  using Use = std::function<void(std::size_t first, std::span<ConstArrayView const> frames)>;

  /// Begins to read. The scan, the requests' frames and `times`, which it adds to, must outlive it.
  BandReader(Workbench& bench, ScanReader const& scan, std::vector<BandRequest> requests,
             RingPlan const& ring, FileTimes& times);

  /// Takes the next request batch by batch. `use` enqueues work on `queue`, which has been made to
  /// wait for the batch. Throws what reading threw.
  void take(Queue& queue, Use const& use);

 private:
  struct Batch {
    std::size_t request = 0;
    std::size_t first = 0;
    std::size_t count = 0;
  };

  struct Slot {
    bool filled = false;
    Fence uploaded;  ///< After it, the pinned side is free.
    Fence used;      ///< After it, the device's side is.
  };

  /// Makes `queue` wait for the next batch to be in its slot on the device.
  void upload_next(Queue& queue, std::size_t bytes);
  void read(std::size_t number);
  void read_batches(std::stop_token const& stop);
  std::size_t offset_of(std::size_t batch) const { return batch % slots_.size() * slot_bytes_; }

  ScanReader const& scan_;
  std::vector<BandRequest> requests_;
  std::vector<Batch> batches_;
  std::size_t slot_bytes_;
  std::byte* pinned_;  ///< Null for a scan that is on the device, which needs no threads either.
  Buffer device_;
  std::unique_ptr<Queue> upload_;
  FileTimes& times_;

  std::mutex mutex_;
  std::condition_variable_any freed_;
  std::condition_variable filled_;
  std::vector<Slot> slots_;
  std::size_t next_request_ = 0;
  std::size_t started_ = 0;
  std::size_t taken_ = 0;
  std::exception_ptr failure_;
  std::vector<std::jthread> threads_;
};

}  // namespace halfturn
