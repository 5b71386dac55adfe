#include "pipeline/steering/changes/change_map.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "pipeline/compute/kernels/view_layout.h"

namespace halfturn {
namespace {

constexpr std::uint64_t kMaxPeaks = 8192;
/// Partial sums of each power that go to the host.
constexpr int kPowerLanes = 2048;

/// What a lane's scratch memory holds during a search.
struct PeakList {
  std::uint64_t count;
  std::array<Peak, kMaxPeaks> peaks;
};

/// A cube of the coarsest level spans this many more slices of noise than its first.
constexpr int kNoiseReach = 3;

CellPyramid signal_for(MonitorQueues& queues, Scope const& cells) {
  Banding banding(queues, cells.resolved.beam.sampling,
                  {.first_row = cells.slices.first * cells.bin_factor,
                   .rows_in_a_slice = cells.bin_factor,
                   .slices = cells.slices.count(),
                   .rim = ChangeMap::kRim,
                   .halvings = ChangeMap::kLevels});
  Extent3 const shape = cells.grid().shape;
  return {queues, std::move(banding), shape.rows, shape.columns};
}

}  // namespace

/// What one shard needs beside its cells.
struct ChangeMap::Part {
  SliceRange slices;  ///< Of the first level: those that it adds to, widened to cells of noise.
  ScopeReconstructor even;
  Slabs odd;
  OwnedCells sigma;
  std::array<std::int64_t, kLevels + 2> first_tile{};
  Array<Power> tiles;
};

ChangeMap::ChangeMap(MonitorQueues& queues, Scope const& scope, int views)
    : queues_(queues),
      scope_(scope),
      signal_(signal_for(queues, scope.cells())),
      noise_(queues, signal_[1].banding(), signal_[1].shape().rows, signal_[1].shape().columns) {
  for (std::size_t i = 0; i < noise_[0].parts(); ++i) {
    MonitorQueue& lane = noise_[0].lane(i);
    SliceRange const made = noise_[0].part(i).made;
    SliceRange const slices = signal_[0].part(i).held.overlap({2 * made.first, 2 * made.end});
    Part& part =
        *parts_.emplace_back(new Part{slices,
                                      {lane, scope.cells(), ceil_div(views, 2)},
                                      {lane, scope.cells(), slices.count(), ceil_div(views, 2)},
                                      {*lane.backend, tiles_of(noise_[0][i].held.shape)}});
    for (int list = 0; list <= kLevels; ++list) {
      part.first_tile[list + 1] =
          part.first_tile[list] + tiles_of(measured(list)[i].held.shape).count();
    }
    part.tiles = Array<Power>(*lane.backend, part.first_tile.back());
  }
}

ChangeMap::~ChangeMap() = default;

Box ChangeMap::cells(int level) const {
  int const edge = 2 << level;
  Extent3 const shape = scope_.grid().shape;
  return {{scope_.slices.first / edge, 0, 0},
          {ceil_div(scope_.slices.count(), edge), ceil_div(shape.rows, edge),
           ceil_div(shape.columns, edge)}};
}

double ChangeMap::default_threshold() const {
  return std::max(6.0, std::sqrt(2 * std::log(1e4 * static_cast<double>(cells(0).shape.count()))));
}

void ChangeMap::reconstruct(std::size_t part, Difference const& difference, SliceRange wanted) {
  auto& [all, even, odd, sigma, first_tile, tiles] = *parts_[part];
  SliceRange const slices = all.overlap(wanted);
  std::size_t const shard = signal_[0].part(part).shard;
  FilteredViews const& even_views = difference.even()[shard];
  FilteredViews const& odd_views = difference.odd()[shard];
  even.reserve(static_cast<int>(even_views.views.size()));
  odd.reserve(static_cast<int>(odd_views.views.size()));
  int const origin = cells(0).first.slice;
  for (int first = slices.first; first < slices.end; first += odd.thickness()) {
    Cells const half = odd.reconstruct(odd_views, {origin + first, origin + slices.end});
    int const end = first + half.shape.slices;
    Cells const signal = signal_[0].cut(part, {first, end});
    Cells const noise = noise_[0].cut(part, {first / 2, ceil_div(end, 2)});
    even.run(even_views, origin + first, signal);
    queues_[shard].queue->map(noise.shape, SplitSignalAndNoise{signal, half, noise});
  }
}

void ChangeMap::measure_power(std::size_t part, int list) {
  Cells const cells = measured(list)[part].held;
  noise_[0].lane(part).queue->map(
      tiles_of(cells.shape),
      TilePower{cells, parts_[part]->tiles.data() + parts_[part]->first_tile[list]});
}

void ChangeMap::update(Difference const& difference, std::optional<SliceRange> rows) {
  SliceRange wanted{0, signal_[0].shape().slices};
  // Shards have added each other's rows to their cells, and so must all begin again.
  if (rows && !queues_.divided() && scope_.resolved.beam.geometry.level()) {
    constexpr int kTaper = 2;
    auto const cell = [&](int row) { return row / (2 * scope_.bin_factor) - cells(0).first.slice; };
    wanted = {(cell(rows->first) - kTaper) / kGroupRows * kGroupRows,
              round_up(std::max(cell(rows->end) + 1 + kTaper, 0), kGroupRows)};
  }
  signal_[0].prepare();
  noise_[0].prepare();
  for (std::size_t part = 0; part < parts_.size(); ++part) reconstruct(part, difference, wanted);
  noise_.add_up(kNoiseReach);
  for (std::size_t part = 0; part < parts_.size(); ++part) {
    for (int list = 0; list < kLevels; ++list) measure_power(part, list);
    Cells const& sigma = parts_[part]->sigma.cells;
    noise_[0].lane(part).queue->map(sigma.shape, PoolNoise{parts_[part]->tiles.data(), sigma});
  }
  refresh();
}

void ChangeMap::refresh() {
  signal_.add_up(kReach);
  for (std::size_t part = 0; part < parts_.size(); ++part) {
    MonitorQueue& lane = noise_[0].lane(part);
    measure_power(part, kLevels);
    FoldPower fold{.tiles = parts_[part]->tiles.data(),
                   .totals = lane.scratch.as<Power>(),
                   .lanes = kPowerLanes};
    for (int list = 0; list <= kLevels; ++list) {
      CellBand const band = measured(list)[part];
      auto const tile_at = [&](int slice) {
        return parts_[part]->first_tile[list] +
               tiles_of(band.held.shape).offset({slice - band.first_held, 0, 0});
      };
      fold.firsts[list] = tile_at(band.first);
      fold.ends[list] = tile_at(band.end);
    }
    lane.queue->map({1, kLevels + 1, kPowerLanes}, fold);
    lane.queue->copy(lane.pinned.data(), lane.scratch.data(),
                     (kLevels + 1) * kPowerLanes * sizeof(Power));
  }
  add_up_power();
}

void ChangeMap::add_up_power() {
  queues_.finish();
  std::vector<TotalPower> totals(power_.size());
  for (std::size_t part = 0; part < parts_.size(); ++part) {
    Power const* const sums = noise_[0].lane(part).pinned.as<Power>();
    for (std::size_t i = 0; i < totals.size() * kPowerLanes; ++i) {
      totals[i / kPowerLanes].squares += sums[i].squares;
      totals[i / kPowerLanes].count += sums[i].count;
    }
  }
  auto const add = [](TotalPower const& one, TotalPower const& other) {
    return TotalPower{one.squares + other.squares, one.count + other.count};
  };
  std::ranges::copy(queues_.ranks().combine_each(std::move(totals), add), power_.begin());
}

double ChangeMap::rms() const {
  double const squares = power_[kLevels].squares - power_[0].squares;
  // A scope thinner than a cell dilutes its values.
  double const filled = std::min(scope_.slices.count() / 4.0, 1.0);
  double const in_view = std::numbers::pi / 4 * static_cast<double>(cells(1).shape.count());
  return std::sqrt(std::max(squares, 0.0) / in_view) / filled;
}

/// The noise of a level's cubes over that of level 0. It is measured, since it depends on the
/// filter, on binning and on blur in the detector. Sums of squares, unlike means, do not mind cubes
/// that are only partly filled.
float ChangeMap::sigma_scale(int level) const {
  if (level == 0 || power_[0].squares == 0) return 1;
  int const depth = scope_.slices.count();
  double const cubes = (1 << 2 * level) * std::min<double>(depth, 4 << level) / std::min(depth, 4);
  double const ratio = std::sqrt(cubes * power_[level].squares / power_[0].squares);
  double const pure_ramp = 1.0 / (1 << 2 * level);
  // As in Student's t, an estimate from few cubes needs a margin.
  return static_cast<float>(std::max(ratio, pure_ramp) *
                            (1 + 10 / std::max(power_[level].count, 1.0)));
}

void ChangeMap::add_peaks(std::size_t part, double threshold, double noise_floor,
                          MapLeftovers const& leftovers, std::vector<Peak>& peaks) {
  MonitorQueue& lane = noise_[0].lane(part);
  Queue& queue = *lane.queue;
  auto* const list = lane.scratch.as<PeakList>();
  auto const& found = *lane.pinned.as<PeakList>();
  queue.fill_zero(list, sizeof(PeakList));
  for (int level = 0; level < kLevels; ++level) {
    CellBand const signal = signal_[level][part];
    Leftovers left = leftovers.levels[level];
    if (leftovers.sample != nullptr) {
      left.sample = (*leftovers.sample)[level][part].held;
      left.plain = (*leftovers.plain)[level][part].held;
    }
    Extent3 places = cube_places(signal_[level].shape());
    places.slices = SliceRange{signal.first, signal.end}.overlap({0, places.slices}).count();
    queue.map(
        places,
        FindPeaks{signal.held, signal.first - signal.first_held, level, parts_[part]->sigma.cells,
                  sigma_scale(level), static_cast<float>(noise_floor), left,
                  static_cast<float>(threshold), list->peaks.data(), &list->count, kMaxPeaks});
  }
  queue.copy(lane.pinned.data(), list, sizeof(PeakList));
  lane.finish();
  if (found.count > kMaxPeaks) {
    add_peaks(part, 2 * threshold, noise_floor, leftovers, peaks);
    return;
  }
  for (Peak peak : std::span(found.peaks).first(found.count)) {
    peak.first.slice += cells(peak.level).first.slice + signal_[peak.level][part].first_held;
    peaks.push_back(peak);
  }
}

std::vector<Peak> ChangeMap::peaks(double threshold, double noise_floor,
                                   MapLeftovers const& leftovers) {
  std::vector<Peak> peaks;
  for (std::size_t part = 0; part < parts_.size(); ++part) {
    add_peaks(part, threshold, noise_floor, leftovers, peaks);
  }
  return queues_.ranks().join(std::move(peaks));
}

std::vector<float> ChangeMap::crop(int level, Box const& box) {
  auto const count = static_cast<std::size_t>(box.shape.count());
  BandedCells const& signal = signal_[level];
  queues_.clear_scratch(count * sizeof(float));
  for (std::size_t part = 0; part < parts_.size(); ++part) {
    MonitorQueue& lane = signal.lane(part);
    SliceRange const own = signal.part(part).own;
    Index3 first = box.first;
    first.slice -= cells(level).first.slice + own.first;
    lane.queue->map(box.shape,
                    CropCells{signal.cut(part, own), first, {lane.scratch.as<float>(), box.shape}});
  }
  return queues_.sum_scratch<float>(count);
}

}  // namespace halfturn
