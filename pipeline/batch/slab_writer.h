#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "pipeline/batch/file_plan.h"
#include "pipeline/batch/stage_time.h"
#include "pipeline/batch/workbench.h"
#include "pipeline/core/levels.h"
#include "pipeline/io/volume_writer.h"
#include "pipeline/recon/download.h"

namespace halfturn {

/// Writes slabs on many threads as they come from the device. The queue that makes them must be
/// drained before this is destroyed.
class SlabWriter {
 public:
  /// `on_written` is called on the writing threads, with the bytes just written. `times` is added
  /// to,
  /// and must outlive this.
  SlabWriter(Workbench& bench, FilePlan const& plan, FileTimes& times,
             std::function<void(std::size_t)> on_written);
  ~SlabWriter() { download_.close(); }

  /// Waits for a free slab of device memory, into which `make` enqueues these slices on `queue`.
  /// Throws what writing threw. `output` lives until `finish` has returned, or this has gone.
  void produce(Queue& queue, VolumeWriter& output, int first_slice, int slices,
               std::function<void(ArrayView)> const& make);

  /// Returns when everything has been written. More may be produced after it.
  void finish();

  Clipped clipped() const { return clips_.total(); }

 private:
  std::optional<Download::Piece> take();
  /// A thread's work. A failure stops all threads, and is kept for the caller.
  void write_pieces();

  std::function<void(std::size_t)> on_written_;
  std::size_t slice_bytes_;
  Download download_;
  std::mutex taking_;
  FileTimes& times_;
  ClipCounter clips_;
  std::mutex mutex_;
  std::condition_variable written_;
  std::vector<VolumeWriter*> outputs_;  ///< Of each slab.
  int unwritten_slices_ = 0;
  std::exception_ptr failure_;
  std::vector<std::jthread> threads_;
};

}  // namespace halfturn
