#include "pipeline/steering/monitor_queues.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "pipeline/recon/direct/direct.h"

namespace halfturn {

ShardedViews views_of(Snapshot const& snapshot) {
  ShardedViews views;
  for (ShardViews const& shard : snapshot.shards) views.push_back(shard.input);
  return views;
}

MonitorQueue::MonitorQueue(ShardViews const& shard)
    : backend(shard.backend),
      sampling(shard.input.beam.sampling),
      scratch(backend->allocate(kScratchBytes, Memory::kDevice)),
      pinned(backend->allocate(kScratchBytes, Memory::kPinned)),
      queue(backend->make_queue(Priority::kBackground)) {}

SliceRange MonitorQueue::rows_in(Sampling const& whole) const {
  if (sampling.rows == 0) return {};
  int const first = (sampling.first_row - whole.first_row) / whole.factor;
  return {first, first + sampling.rows};
}

// An event waits for a card some twenty times, and waking from each would add a fifth of a
// millisecond.
void MonitorQueue::finish() const {
  Fence const fence = queue->fence();
  auto const end = std::chrono::steady_clock::now() + std::chrono::microseconds(1500);
  while (!fence.reached() && std::chrono::steady_clock::now() < end) std::this_thread::yield();
  fence.wait();
}

MonitorQueues::MonitorQueues(Snapshot const& snapshot) : divided_(snapshot.divided()) {
  for (ShardViews const& shard : snapshot.shards) queues_.emplace_back(shard);
}

bool MonitorQueues::fits(Snapshot const& snapshot) const {
  return divided_ == snapshot.divided() &&
         std::ranges::equal(
             queues_, snapshot.shards, [](MonitorQueue const& lane, ShardViews const& shard) {
               return lane.backend == shard.backend && lane.sampling == shard.input.beam.sampling;
             });
}

void MonitorQueues::finish() {
  for (MonitorQueue& lane : queues_) lane.finish();
}

void MonitorQueues::clear_scratch(std::size_t bytes) {
  for (MonitorQueue& lane : queues_) lane.queue->fill_zero(lane.scratch.data(), bytes);
}

std::vector<float> MonitorQueues::backproject(std::span<ShardedViews const> inputs,
                                              Grid const& grid, ReconOptions const& options) {
  // Each output begins on a boundary that suits any kernel's stores.
  auto const count = static_cast<std::size_t>(grid.shape.count());
  auto const stride = round_up<std::size_t>(count, 64);
  clear_scratch(inputs.size() * stride * sizeof(float));
  for (std::size_t shard = 0; shard < size(); ++shard) {
    MonitorQueue& lane = queues_[shard];
    for (std::size_t i = 0; lane.sampling.rows > 0 && i < inputs.size(); ++i) {
      halfturn::backproject(*lane.queue, inputs[i][shard], grid, options,
                            {.voxels = lane.scratch.as<float>() + i * stride});
    }
  }
  std::vector<float> const padded = sum_scratch<float>(inputs.size() * stride);
  std::vector<float> values;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    values.insert(values.end(), &padded[i * stride], &padded[i * stride] + count);
  }
  return values;
}

void reserve(Buffer& buffer, Backend& backend, std::size_t bytes, Memory memory) {
  if (buffer.bytes() >= bytes) return;
  buffer = {};
  buffer = backend.allocate(bytes + bytes / 32, memory);
}

}  // namespace halfturn
