#include "pipeline/live/results/slice_limits.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "pipeline/stream/frame/host_pixels.h"

namespace halfturn {
namespace {

// Pixels times views.
constexpr double kBandWorkOnCpu = 1e8;
constexpr double kBandWorkOnCard = 5e10;

// Bytes a second.
constexpr double kFastFrames = 4e9;
constexpr double kSlicesBesideFastFrames = 1e9;

std::size_t bytes_of(Plane const& plane) { return sizeof(float) * plane.rows * plane.columns; }

Backend const& backend_of(Snapshot const& snapshot) { return *snapshot.shards.front().backend; }

}  // namespace

std::size_t watched_slice_bytes(Snapshot const& snapshot, Plane const& plane) {
  // Where the host's memory is the device's: also the images being made, waiting and being sent.
  return bytes_of(plane) * (backend_of(snapshot).info().discrete_memory ? 1 : 4);
}

std::size_t watched_slices_allowance(WindowState const& state) {
  ShardLayout const& layout = *state.layout();
  std::size_t const budget = layout.needs.device_budget;
  std::size_t const taken =
      layout.needs.fixed + layout.plan(layout.span_views(state.views_per_degree)).window_bytes;
  return std::clamp(budget - std::min(budget, taken), budget / 10, budget / 4);
}

Duration turn_of(Image const& image, FrameFormat const& frames) {
  using Seconds = std::chrono::duration<double>;
  Provenance const& made = image.provenance;
  double const taken = Seconds(made.last_frame_time - made.first_frame_time).count();
  if ((made.views - 1) * static_cast<double>(frames.bytes()) <= kFastFrames * taken) return {};
  return std::chrono::round<Duration>(
      Seconds(static_cast<double>(image.bytes()) / kSlicesBesideFastFrames));
}

void require_room_for_slice(Snapshot const& snapshot, Plane const& plane,
                            std::size_t reserved_bytes) {
  Backend const& backend = backend_of(snapshot);
  MemoryUse const memory = backend.memory();
  std::size_t const bytes = bytes_of(plane) * (backend.info().discrete_memory ? 1 : 2);
  std::size_t const free = memory.budget - std::min(memory.budget, memory.used + reserved_bytes);
  if (bytes <= std::max(free, memory.budget / 100)) return;
  fail(ErrorCode::kResourceExhausted,
       "a slice of {} by {} needs {}, and {} of the memory budget of {} are free beside the window",
       plane.rows, plane.columns, format_bytes(bytes), format_bytes(free),
       format_bytes(memory.budget));
}

Image draw_in_bands(Snapshot const& snapshot, Plane const& plane,
                    std::function<Image(Plane const&)> const& draw) {
  double const work =
      backend_of(snapshot).info().discrete_memory ? kBandWorkOnCard : kBandWorkOnCpu;
  double const fitting = work / plane.columns / static_cast<double>(snapshot.slots.size());
  if (fitting >= plane.rows) return draw(plane);
  int const rows = static_cast<int>(std::bit_floor(static_cast<unsigned>(std::max(1.0, fitting))));

  auto const pixels = allocate_pixels(bytes_of(plane));
  Image image;
  for (int first = 0; first < plane.rows; first += rows) {
    Plane band = plane;
    band.origin = {plane.origin.slice + first * plane.row_step.slice,
                   plane.origin.row + first * plane.row_step.row,
                   plane.origin.column + first * plane.row_step.column};
    band.rows = std::min(rows, plane.rows - first);
    image = draw(band);
    std::memcpy(pixels.get() + sizeof(float) * first * plane.columns, image.pixels.get(),
                image.bytes());
  }
  image.rows = plane.rows;
  image.plane = plane;
  image.pixels = pixels;
  return image;
}

}  // namespace halfturn
