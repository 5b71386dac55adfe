#include "pipeline/preprocess/running_stripes.h"

#include <algorithm>

#include "pipeline/kernels/stripes.h"
#include "pipeline/preprocess/stripe_taps.h"

namespace halfturn {
namespace {

std::size_t plane_pixels(FilterSpec const& spec) {
  return static_cast<std::size_t>(spec.sampling.rows) * spec.sampling.columns;
}

}  // namespace

RunningStripes::RunningStripes(Backend& backend, Queue& queue, FilterSpec const& spec)
    : queue_(queue),
      memory_(spec.stripes.running_views),
      reach_(stripe_reach(spec)),
      planes_(backend.allocate(device_bytes(spec), Memory::kDevice)) {
  std::vector<float> const taps = stripe_taps(spec);
  DrainOnExit const drain(queue);
  queue.copy(planes_.as<float>() + 2 * plane_pixels(spec), taps.data(),
             sizeof(float) * taps.size());
}

std::size_t RunningStripes::device_bytes(FilterSpec const& spec) {
  return sizeof(float) * (2 * plane_pixels(spec) + stripe_reach(spec) + 1);
}

void RunningStripes::apply(float* attenuation, Extent3 shape) {
  Extent3 const plane{1, shape.rows, shape.columns};
  Sinograms const frames{attenuation, shape};
  Sinograms const mean{planes_.as<float>(), plane};
  float* const stripes = mean.values + plane.count();
  queue_.map(plane, AddToMean{frames, mean.values, seen_, memory_});
  stale_ += shape.slices;
  if (stale_ > seen_ / 16) {  // Until then, the mean has hardly changed.
    queue_.map(plane, RowDetail{mean, stripes + plane.count(), reach_, stripes});
    stale_ = 0;
  }
  seen_ = std::min(memory_, seen_ + shape.slices);
  queue_.map(shape, SubtractProfile{frames, stripes});
}

}  // namespace halfturn
