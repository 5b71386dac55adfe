#include "pipeline/steering/series.h"

#include <algorithm>
#include <cmath>

namespace halfturn {
namespace {

/// Partial sums for each request that go to the host.
constexpr int kTotals = 1536;
/// Noise is smoothed until the level lies this many standard deviations from the usual voxel. One
/// voxel in 2,000 then crosses it by chance, and more smoothing would shrink small pores.
constexpr double kClearOfNoise = 3.3;
constexpr std::array kSmoothingReaches{2, 3, 4, 6, 9};
constexpr int kProbedSlices = 4;

/// From a `Place`'s units to the indices of voxels with an edge of `unit`.
Disc in_voxels(Disc disc, float unit) {
  return {disc.row / unit - 0.5f, disc.column / unit - 0.5f, disc.radius / unit};
}

}  // namespace

SeriesMeter::SeriesMeter(MonitorQueues& queues, Scope const& scope, int views)
    : queues_(queues), scope_(scope) {
  for (std::size_t shard = 0; shard < queues.size(); ++shard) {
    SliceRange const slices = scope.whole_slices_of(queues[shard]);
    if (slices.count() <= 0) continue;
    auto& part = *parts_.emplace_back(
        new Part{shard, slices, Slabs(queues[shard], scope, slices.count(), views), {}, {}});
    part.columns = queues[shard].backend->allocate(
        sizeof(Moments) * part.slabs.thickness() * scope.grid().shape.columns, Memory::kDevice);
  }
}

Cells SeriesMeter::smooth(Part& part, Cells slab, int reach) {
  if (reach == 0) return slab;
  MonitorQueue const& lane = queues_[part.shard];
  for (OwnedCells& step : part.smoothed) {
    if (step.memory.size() == 0) step = {*lane.backend, part.slabs.shape()};
    Cells const to{step.memory.data(), slab.shape};
    lane.queue->map(slab.shape, SmoothVoxels{slab, to, reach, &step == part.smoothed.data()});
    slab = to;
  }
  return slab;
}

Moments SeriesMeter::measure_now(Part const& part, Cells slab, int first_slice,
                                 Request const& request) {
  MonitorQueue const& lane = queues_[part.shard];
  lane.queue->fill_zero(lane.scratch.data(), kTotals * sizeof(Moments));
  enqueue(part, slab, slab, first_slice, request, lane.scratch.as<Moments>());
  lane.queue->copy(lane.pinned.data(), lane.scratch.data(), kTotals * sizeof(Moments));
  lane.finish();
  Moments total;
  for (Moments const& some : std::span(lane.pinned.as<Moments>(), kTotals)) total.add(some);
  return total;
}

// Noise carries voxels across the level, and adds to a small fraction many times its own size.
int SeriesMeter::smoothing_for(Snapshot const& snapshot, Request const& request) {
  int const middle = static_cast<int>(request.zone.bounds.centre()[0] / scope_.unit());
  auto const holder =
      std::ranges::find_if(parts_, [&](auto const& part) { return middle < part->slices.end; });
  if (!request.level) return 0;
  cluster::Meeting const& ranks = queues_.ranks();
  int const own = holder != parts_.end() ? ranks.rank() : ranks.count();
  bool const probes = ranks.combine(own, std::ranges::min) == ranks.rank();
  return ranks.combine(probes ? probe(**holder, middle, snapshot, request) : 0, std::plus());
}

int SeriesMeter::probe(Part& part, int middle, Snapshot const& snapshot, Request const& request) {
  int const first = std::max(middle - kProbedSlices / 2, part.slices.first);
  SliceRange const slices{first, std::min(first + kProbedSlices, part.slices.end)};
  FilteredViews views = snapshot.shards[part.shard].input;
  Moments const values = measure_now(part, part.slabs.reconstruct(views, slices), first, request);
  if (values.count == 0) return 0;

  // With every second view taken away the sample cancels, and the noise stays as strong.
  for (std::size_t i = 1; i < views.views.size(); i += 2) views.views[i].weight_rad *= -1;
  Cells const noise = part.slabs.reconstruct(views, slices);
  auto const variance = [&](int reach) {
    Moments const moments = measure_now(part, smooth(part, noise, reach), first, request);
    return moments.squares / moments.count - std::pow(moments.sum / moments.count, 2);
  };
  double const level = *request.level;
  double const whole = variance(0);
  double gap = (values.squares - 2 * level * values.sum) / values.count + level * level - whole;
  if (level > 0) gap = std::min(gap, level * level);  // Pores and air lie at 0.
  double const bearable = gap / (kClearOfNoise * kClearOfNoise);
  if (whole <= bearable) return 0;
  auto const* const enough = std::ranges::find_if(
      kSmoothingReaches, [&](int reach) { return variance(reach) <= bearable; });
  return enough == kSmoothingReaches.end() ? kSmoothingReaches.back() : *enough;
}

std::vector<Moments> SeriesMeter::measure(Snapshot const& snapshot,
                                          std::span<Request const> requests) {
  std::size_t const bytes = requests.size() * kTotals * sizeof(Moments);
  for (auto const& part : parts_) {
    part->slabs.reserve(static_cast<int>(snapshot.shards[part->shard].input.views.size()));
  }
  std::vector<int> reaches;
  for (Request const& request : requests) reaches.push_back(smoothing_for(snapshot, request));
  for (auto const& part : parts_) {
    MonitorQueue const& lane = queues_[part->shard];
    FilteredViews const& input = snapshot.shards[part->shard].input;
    lane.queue->fill_zero(lane.scratch.data(), bytes);
    for (SliceRange rest = part->slices; rest.count() > 0; rest.first += part->slabs.thickness()) {
      Cells const slab = part->slabs.reconstruct(input, rest);
      for (std::size_t i = 0; i < requests.size(); ++i) {
        enqueue(*part, slab, smooth(*part, slab, reaches[i]), rest.first, requests[i],
                lane.scratch.as<Moments>() + i * kTotals);
      }
    }
    lane.queue->copy(lane.pinned.data(), lane.scratch.data(), bytes);
  }
  queues_.finish();
  std::vector<Moments> results(requests.size());
  for (auto const& part : parts_) {
    Moments const* const totals = queues_[part->shard].pinned.as<Moments>();
    for (std::size_t i = 0; i < requests.size() * kTotals; ++i) results[i / kTotals].add(totals[i]);
  }
  return queues_.ranks().combine_each(std::move(results), [](Moments sum, Moments const& more) {
    sum.add(more);
    return sum;
  });
}

void SeriesMeter::enqueue(Part const& part, Cells slab, Cells counted, int first_slice,
                          Request const& request, Moments* totals) {
  int const unit = scope_.unit();
  Bounds const bounds =
      request.zone.bounds.intersection(Bounds::of({{first_slice, 0, 0}, slab.shape}, unit));
  if (bounds.empty()) return;
  Box box = bounds.touched(unit);
  box.first.slice -= first_slice;

  Place const axis = volume_bounds(scope_.resolved).centre();
  // Half a voxel less keeps the rim of the mask out, whichever way it rounds.
  Disc const field{static_cast<float>(axis[1]), static_cast<float>(axis[2]),
                   static_cast<float>(scope_.resolved.beam.field_of_view_radius() - unit / 2.0)};
  Disc disc = in_voxels(request.zone.disc.value_or(field), unit);
  disc.radius = std::max(disc.radius, 0.75f);  // Holds a voxel wherever it lies.

  Queue& queue = *queues_[part.shard].queue;
  Extent3 const columns{box.shape.slices, 1, box.shape.columns};
  queue.map(columns, ColumnMoments{slab, counted, box, in_voxels(field, unit), disc,
                                   static_cast<float>(request.level.value_or(0)),
                                   part.columns.as<Moments>()});
  queue.map({1, 1, kTotals},
            FoldMoments{part.columns.as<Moments>(), columns.count(), totals, kTotals});
}

}  // namespace halfturn
