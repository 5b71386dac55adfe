#include "pipeline/batch/band_reader.h"

#include <algorithm>

namespace halfturn {

BandReader::BandReader(Workbench& bench, ScanReader const& scan, std::vector<BandRequest> requests,
                       RingPlan const& ring, FileTimes& times)
    : scan_(scan),
      requests_(std::move(requests)),
      slot_bytes_(ring.slot_bytes),
      pinned_(scan.info().on_device ? nullptr
                                    : bench.pinned(Workbench::Ring::kInput, ring.bytes())),
      device_(bench.backend().allocate(ring.bytes(), Memory::kDevice)),
      upload_(bench.backend().make_queue(Priority::kUrgent)),
      times_(times),
      slots_(ring.slots) {
  std::size_t bytes = 0;
  for (std::size_t request = 0; request < requests_.size(); ++request) {
    std::size_t const frames = requests_[request].frames.size();
    bytes += frames * requests_[request].format.bytes();
    std::size_t const most = slot_bytes_ / requests_[request].format.bytes();
    for (std::size_t first = 0; first < frames; first += most) {
      batches_.push_back({request, first, std::min(most, frames - first)});
    }
  }
  constexpr std::size_t kWorthThreads = std::size_t{2} << 20;
  if (pinned_ == nullptr || bytes <= kWorthThreads) return;
  while (threads_.size() <
         std::min<std::size_t>({1UL * ring.threads, batches_.size(), bytes / kWorthThreads + 1})) {
    threads_.emplace_back([this](std::stop_token const& stop) { read_batches(stop); });
  }
}

void BandReader::read(std::size_t number) {
  Batch const& batch = batches_[number];
  BandRequest const& request = requests_[batch.request];
  slots_[number % slots_.size()].uploaded.wait();
  Stopwatch watch;
  scan_.read(request.frames.subspan(batch.first, batch.count), request.first_row,
             request.format.rows, request.format.dtype, pinned_ + offset_of(number));
  std::scoped_lock const lock(mutex_);
  times_.reading_s += watch.lap();
}

void BandReader::read_batches(std::stop_token const& stop) try {
  std::unique_lock lock(mutex_);
  auto const can_start = [&] {
    return !failure_ && started_ < std::min(batches_.size(), taken_ + slots_.size());
  };
  while (freed_.wait(lock, stop, can_start) && !stop.stop_requested()) {
    std::size_t const number = started_++;
    lock.unlock();
    read(number);
    lock.lock();
    slots_[number % slots_.size()].filled = true;
    filled_.notify_one();
  }
} catch (...) {
  std::scoped_lock const lock(mutex_);
  failure_ = std::current_exception();
  filled_.notify_one();
}

void BandReader::upload_next(Queue& queue, std::size_t bytes) {
  Slot& slot = slots_[taken_ % slots_.size()];
  Stopwatch watch;
  if (threads_.empty()) {
    read(taken_);
  } else {
    std::unique_lock lock(mutex_);
    filled_.wait(lock, [&] { return slot.filled || failure_; });
    if (failure_) std::rethrow_exception(failure_);
  }
  times_.waiting_for_input_s += watch.lap();
  upload_->wait(slot.used);
  upload_->copy(device_.data() + offset_of(taken_), pinned_ + offset_of(taken_), bytes);
  slot.uploaded = upload_->fence();
  queue.wait(slot.uploaded);
}

void BandReader::take(Queue& queue, Use const& use) {
  std::size_t const request = next_request_++;
  FrameFormat const& format = requests_.at(request).format;
  std::size_t const frame_bytes = format.bytes();
  std::vector<ConstArrayView> frames;
  while (taken_ < batches_.size() && batches_[taken_].request == request) {
    Batch const& batch = batches_[taken_];
    Slot& slot = slots_[taken_ % slots_.size()];
    std::byte* const device = device_.data() + offset_of(taken_);
    if (pinned_ != nullptr) {
      upload_next(queue, batch.count * frame_bytes);
    } else {
      scan_.enqueue_read(queue, requests_[request].frames.subspan(batch.first, batch.count),
                         requests_[request].first_row, format.rows, format.dtype, device);
    }
    frames.resize(batch.count);
    for (std::size_t i = 0; i < batch.count; ++i)
      frames[i] = format.frame_in(device + i * frame_bytes);
    use(batch.first, frames);
    slot.used = queue.fence();
    {
      std::scoped_lock const lock(mutex_);
      slot.filled = false;
      ++taken_;
    }
    freed_.notify_one();
  }
}

}  // namespace halfturn
