#include "pipeline/batch/slab_writer.h"

#include <climits>

namespace halfturn {

SlabWriter::SlabWriter(Workbench& bench, FilePlan const& plan, FileTimes& times,
                       std::function<void(std::size_t)> on_written)
    : on_written_(std::move(on_written)),
      slice_bytes_(plan.volume.slice_bytes()),
      download_(bench.backend(), Priority::kUrgent, plan.volume, INT_MAX, plan.slab_slices,
                static_cast<int>(plan.output.slot_bytes / slice_bytes_)),
      times_(times),
      clips_(plan.volume.spec.dtype) {
  std::byte* const pinned = bench.pinned(Workbench::Ring::kOutput, plan.output.bytes());
  for (int i = 0; i < plan.output.slots; ++i) download_.give(pinned + i * plan.output.slot_bytes);
  try {
    for (int i = 0; i < plan.output.threads; ++i) threads_.emplace_back([this] { write_pieces(); });
  } catch (...) {
    download_.close();
    throw;
  }
}

void SlabWriter::produce(Queue& queue, VolumeWriter& output, int first_slice, int slices,
                         std::function<void(ArrayView)> const& make) {
  {
    std::scoped_lock const lock(mutex_);
    outputs_.push_back(&output);
    unwritten_slices_ += slices;
  }
  Stopwatch watch;
  download_.put(queue, first_slice, slices, [&](ArrayView slab) {
    times_.waiting_for_output_s += watch.lap();
    make(slab);
  });
  std::scoped_lock const lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
}

void SlabWriter::finish() {
  Stopwatch watch;
  std::unique_lock lock(mutex_);
  written_.wait(lock, [&] { return unwritten_slices_ == 0 || failure_; });
  times_.waiting_for_output_s += watch.lap();
  if (failure_) std::rethrow_exception(failure_);
}

/// Only one thread at a time waits long for the device.
std::optional<Download::Piece> SlabWriter::take() {
  std::scoped_lock const lock(taking_);
  std::optional<Download::Piece> piece = download_.take();
  if (!piece) return piece;
  Stopwatch watch;
  piece->made.wait();
  times_.waiting_for_device_s += watch.lap();
  return piece;
}

void SlabWriter::write_pieces() try {
  while (auto const piece = take()) {
    std::unique_lock lock(mutex_);
    VolumeWriter& output = *outputs_[piece->slab];
    lock.unlock();
    piece->ready.wait();
    Stopwatch watch;
    output.write(piece->first_slice, piece->slices, piece->voxels);
    double const writing_s = watch.lap();
    clips_.add(piece->voxels, piece->slices * slice_bytes_);
    on_written_(piece->slices * slice_bytes_);
    download_.give(piece->voxels);
    lock.lock();
    times_.writing_s += writing_s;
    unwritten_slices_ -= piece->slices;
    written_.notify_one();
  }
} catch (...) {
  std::scoped_lock const lock(mutex_);
  if (!failure_) failure_ = std::current_exception();
  written_.notify_one();
  download_.close();
}

}  // namespace halfturn
