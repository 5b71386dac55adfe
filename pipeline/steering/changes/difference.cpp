#include "pipeline/steering/changes/difference.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "pipeline/compute/array.h"
#include "pipeline/compute/kernels/cone_weighting.h"
#include "pipeline/compute/kernels/steering/view_difference.h"
#include "pipeline/compute/kernels/storage_type.h"
#include "pipeline/geometry/arc_weights.h"
#include "pipeline/geometry/orbit.h"
#include "pipeline/steering/changes/border_rows.h"
#include "pipeline/steering/changes/cutting.h"

namespace halfturn {
namespace {

constexpr double kPi = std::numbers::pi;

/// Two views count as one direction where no voxel's projection moves by more, in pixels.
constexpr double kSameDirectionPixels = 0.005;

/// What the ramp filter makes of a change of about 10% in one pixel's transmission.
constexpr float kWildDifference = 0.02f;

/// Roughly how far a voxel's projection can move from one view to the other, in pixels.
double shift_between(Beam const& beam, WeightedView const& before, WeightedView const& after) {
  double shift = std::abs(std::remainder(after.angle_rad - before.angle_rad, 2 * kPi)) *
                 beam.sampling.columns / 2;
  for (std::size_t i = 0; before.vectors && after.vectors && i < after.vectors->size(); ++i) {
    double const lever = i < 6 ? 1 : beam.sampling.columns;  // Places come first, and then steps.
    shift = std::max(shift, lever * std::abs(after.vectors->at(i) - before.vectors->at(i)) /
                                beam.geometry.voxel_mm);
  }
  return shift;
}

/// What each matched view counts for. A short scan's have Parker's weights in their pixels, which
/// are taken here as on the central ray.
std::vector<double> effective_arcs(Snapshot const& snapshot, Reference const& reference,
                                   std::vector<double> weights_rad) {
  auto const& cone = snapshot.resolved.filter.cone;
  if (!cone || !cone->short_scan) return weights_rad;
  std::vector<Pose> const poses = snapshot.shards.front().input.poses();
  if (!is_short_scan(poses)) return weights_rad;
  Arc const arc = arc_of(poses);
  auto const rise = [&](double at) { return WeighCone::rise(at, arc.length_rad - kPi); };
  for (std::size_t i = 0; i < weights_rad.size(); ++i) {
    double const along = arc.along(poses[reference.matches[i].after].angle_rad);
    weights_rad[i] *= 2 * std::max(rise(along) * rise(arc.length_rad - along), 1e-3f);
  }
  return weights_rad;
}

/// A beam that has changed by a factor adds its logarithm to a whole view, of which the ramp filter
/// lets a little through.
double beam_offset(Snapshot const& snapshot, Reference const& reference,
                   std::vector<double> const& weights_rad) {
  double sum = 0;
  for (std::size_t i = 0; i < weights_rad.size(); ++i) {
    auto const [after, before] = reference.matches[i];
    sum += weights_rad[i] *
           std::log(snapshot.transmissions[after] / reference.span->transmissions[before]);
  }
  ResolvedSettings const& resolved = snapshot.resolved;
  Sampling const& sampling = resolved.beam.sampling;
  double const gain = filter_response(resolved.filter.filter, padded_length(sampling.columns))[0];
  return std::abs(sum * gain) / sampling.factor / resolved.volume.options.pixel_length;
}

}  // namespace

void Difference::reserve(MonitorQueues& queues, Snapshot const& snapshot) {
  memory_.resize(queues.size());
  tables_.resize(queues.size());
  for (std::size_t shard = 0; shard < queues.size(); ++shard) {
    FilteredViews const& input = snapshot.shards[shard].input;
    std::size_t const views = input.views.size();
    PairTable const table{.count = static_cast<int>(views), .layout = input.layout()};
    Backend& backend = *queues[shard].backend;
    Memory& memory = memory_[shard];
    halfturn::reserve(memory.views, backend, views * table.layout.bytes());
    halfturn::reserve(memory.flags, backend, table.runs().count());
    halfturn::reserve(memory.table, backend, views * sizeof(ViewPair));
    halfturn::reserve(memory.pinned_table, backend, views * sizeof(ViewPair),
                      halfturn::Memory::kPinned);
  }
}

void Difference::subtract(MonitorQueues& queues, Snapshot const& snapshot,
                          Reference const& reference) {
  int const count = static_cast<int>(reference.matches.size());
  std::vector<double> angles;
  angles.reserve(count);
  for (ViewMatch const& match : reference.matches) {
    angles.push_back(snapshot.shards.front().input.views[match.after].angle_rad);
  }
  std::vector<double> const weights = snapshot.resolved.weighting.weigh(angles).weights_rad;
  std::vector<double> const arcs = effective_arcs(snapshot, reference, weights);
  all_round_ = std::reduce(arcs.begin(), arcs.end()) > 0.95 * kPi &&
               std::ranges::max(arcs) < std::max(0.025 * kPi, 2.5 * kPi / count);
  offset_ = beam_offset(snapshot, reference, arcs);

  int const sectors = std::min(kSectors, count);
  std::vector<double> sector_arcs(sectors);
  // Sectors have equal numbers of views, but for the ends of a short scan, whose views count less.
  bool const by_arc = arcs != weights;
  std::vector<int> sector_of(count);
  double const total = std::reduce(arcs.begin(), arcs.end());
  double passed = 0;
  for (int i = 0; i < count; ++i) {
    sector_of[i] = i * sectors / count;
    if (by_arc) sector_of[i] = std::min(static_cast<int>(sectors * passed / total), sectors - 1);
    sector_arcs[sector_of[i]] += arcs[i];
    passed += arcs[i];
  }

  ShardedViews none;
  for (ShardViews const& shard : snapshot.shards) {
    none.push_back({shard.input.beam, shard.input.precision, {}});
  }
  before_ = even_ = odd_ = none;
  altered_ = false;
  sectors_.assign(sectors, none);

  for (std::size_t shard = 0; shard < queues.size(); ++shard) {
    FilteredViews const& input = snapshot.shards[shard].input;
    ViewLayout const layout = input.layout();
    Memory& memory = memory_[shard];
    for (int i = 0; i < count; ++i) {
      WeightedView const& after = input.views[reference.matches[i].after];
      WeightedView const& before = reference.span->views[shard].views[reference.matches[i].before];
      bool const same = shift_between(input.beam, before, after) < kSameDirectionPixels;
      void* const result = memory.views.data() + i * layout.bytes();
      memory.pinned_table.as<ViewPair>()[i] = {after.pixels, before.pixels, result,
                                               same ? 1.0f : 0.0f};
      auto const add = [&](FilteredViews& to, double weight) {
        to.views.push_back({result, after.angle_rad, weight, after.vectors});
        if (!same) to.views.push_back(before.weighted(-weight));
      };
      int const sector = sector_of[i];
      before_[shard].views.push_back(before.weighted(weights[i]));
      add((i % 2 == 0 ? even_ : odd_)[shard], weights[i]);
      add(sectors_[sector][shard], weights[i] * kPi / sector_arcs[sector]);
    }
    Queue& queue = *queues[shard].queue;
    queue.copy(memory.table.data(), memory.pinned_table.data(), count * sizeof(ViewPair));
    tables_[shard] = {memory.table.as<ViewPair>(), count, layout, memory.flags.as<std::uint8_t>()};
  }

  BorderRows const sizes(queues, snapshot.resolved.beam.sampling, tables_, PairPixel::kSize, 1, 1);
  for (std::size_t shard = 0; shard < queues.size(); ++shard) {
    Queue& queue = *queues[shard].queue;
    PairTable const& table = tables_[shard];
    ViewLayout const& layout = table.layout;
    queue.fill_zero(table.flags, table.runs().count());
    with_storage_type(layout.precision, [&]<class T>(T) {
      queue.map({count, layout.groups(), layout.columns},
                SubtractViews<T>{table, sizes[shard], kWildDifference * layout.scale()});
      queue.map(table.runs(), BlankZingers<T>{table});
    });
  }
}

void Difference::shift_baseline(MonitorQueues& queues, Snapshot const& snapshot,
                                Reference const& reference, std::span<ViewShift const> shifts) {
  StoredSpan shifted{.transmissions = reference.span->transmissions,
                     .views = reference.span->views};
  auto const [most_up, most_down] = std::ranges::minmax(shifts, {}, &ViewShift::rows);
  auto const reach = [](float rows) { return static_cast<int>(std::fmax(rows, 0)) + 2; };
  Sampling const& whole = snapshot.resolved.beam.sampling;
  BorderRows const unmended(queues, whole, tables_, PairPixel::kBefore, 1, 1);
  BorderRows const beyond(queues, whole, tables_, PairPixel::kMended, reach(most_down.rows),
                          reach(-most_up.rows), &unmended);
  std::vector<Array<ViewShift>> sent;
  for (std::size_t shard = 0; shard < queues.size(); ++shard) {
    MonitorQueue& lane = queues[shard];
    PairTable const& pairs = tables_[shard];
    Buffer& views = memory_[shard].shifted_views;
    std::size_t const bytes = pairs.layout.bytes();
    halfturn::reserve(views, *lane.backend, snapshot.shards[shard].input.views.size() * bytes);
    ViewShift const* const each =
        sent.emplace_back(Array<ViewShift>::of(*lane.backend, *lane.queue, shifts)).data();
    Extent3 const pixels{pairs.count, pairs.layout.groups(), pairs.layout.columns};
    with_storage_type(pairs.layout.precision, [&]<class T>(T) {
      lane.queue->map(pixels, ShiftRows<T>{pairs, unmended[shard], beyond[shard], each});
      lane.queue->map(pixels, ShiftColumns<T>{pairs, beyond[shard], each, views.data(), bytes});
    });
    for (int i = 0; i < pairs.count; ++i) {
      shifted.views[shard].views[reference.matches[i].before].pixels = views.data() + i * bytes;
    }
  }
  subtract(queues, snapshot, {&shifted, reference.matches});
  altered_ = true;
}

SliceRange Difference::cut(MonitorQueues& queues, Snapshot const& snapshot,
                           Reference const& reference, std::span<Bounds const> regions) {
  altered_ = true;
  SliceRange all{snapshot.resolved.beam.sampling.rows, 0};
  for (std::size_t shard = 0; shard < queues.size(); ++shard) {
    FilteredViews const& input = snapshot.shards[shard].input;
    if (input.beam.sampling.rows == 0) continue;
    std::vector<Pose> poses;
    poses.reserve(reference.matches.size());
    for (ViewMatch const& match : reference.matches)
      poses.push_back(input.views[match.after].pose());
    // Each cut takes the others' tails for its own, which a second round all but mends.
    for (int round = 0; round < (regions.size() > 1 ? 2 : 1); ++round) {
      for (Bounds const& region : regions) {
        auto const [first, end] =
            cut_out(queues[shard], table(shard), input.beam, poses, region, snapshot.resolved);
        all = {std::min(all.first, first), std::max(all.end, end)};
      }
    }
  }
  return all;
}

}  // namespace halfturn
