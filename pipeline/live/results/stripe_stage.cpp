#include "pipeline/live/results/stripe_stage.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <limits>

#include "pipeline/core/error.h"
#include "pipeline/live/ranks/errands.h"

namespace halfturn {
namespace {

/// Two groups hold the rows above and below any level plane.
constexpr int kBandRows = 2 * kGroupRows;

std::string_view why_views_wait(FilterSpec const& spec) {
  if (spec.removes_stripes()) return "remove-stripe-method";
  return spec.corrects_sinograms() ? "a step on sinograms" : "a short scan";
}

}  // namespace

StripeStage::StripeStage(std::vector<Band> const& shards) : slots_(view_slot_parts(shards)) {
  workers_.reserve(shards.size());
  for (Band const& shard : shards) workers_.push_back({shard});
  auto const is_tall = [](Band const& shard) {
    return shard.filter.corrects_sinograms() && shard.filter.sampling.rows > kBandRows;
  };
  if (shards.empty() || !std::ranges::all_of(shards, is_tall)) return;
  std::vector<Band> bands = shards;
  for (Band& band : bands) band.filter.sampling.rows = kBandRows;
  band_ = std::make_unique<StripeStage>(bands);
}

std::shared_ptr<Snapshot const> StripeStage::apply_for(Grid const& grid, Snapshot snapshot) {
  if (!band_ || !snapshot.resolved.beam.geometry.level() || grid.row_step.z != 0 ||
      grid.column_step.z != 0) {
    return nullptr;
  }
  for (ShardViews& shard : snapshot.shards) {
    FilteredViews& input = shard.input;
    ViewLayout const layout = input.layout();
    double const row = (input.beam.world_to_pixel(0.0) * grid).rows[1][3];
    int const first =
        kGroupRows * static_cast<int>(std::clamp<double>(row / kGroupRows, 0, layout.groups() - 2));
    input.beam.sampling = input.beam.sampling.band(first, std::min(kBandRows, layout.rows - first));
    for (WeightedView& view : input.views) {
      view.pixels = static_cast<std::byte const*>(view.pixels) +
                    layout.offset(first, 0) * size_of(layout.precision);
    }
  }
  return band_->apply(std::move(snapshot), StripeSteps::kAll);
}

void StripeStage::Worker::prepare(int views) {
  if (!queue) queue = shard.backend->make_queue(Priority::kBackground);
  if (chain && chain->max_views() >= views) return;
  chain.reset();
  chain = std::make_unique<Chain>(Scratch(*shard.backend, *queue), shard.filter,
                                  ChainUse{.frames = false, .views = views + views / 8});
}

std::shared_ptr<Snapshot const> StripeStage::apply(Snapshot snapshot, StripeSteps steps) {
  std::scoped_lock const lock(mutex_);
  auto const unfiltered = snapshot.slots;
  bool const all_blocked = snapshot.provenance.coverage == 0;
  std::vector<std::size_t> used;
  std::vector<std::shared_ptr<Slot const>> copies;
  slots_.keep_at_most(2 * unfiltered.size());
  for (std::size_t i = 0; i < unfiltered.size(); ++i) {
    if (snapshot.shards.front().input.views[i].weight_rad == 0 && !all_blocked) continue;
    auto copy = slots_.take(std::numeric_limits<std::size_t>::max());
    if (!copy) {
      fail(ErrorCode::kResourceExhausted,
           "{} needs a copy of the window's {} views of {} each, and memory ran "
           "out at {}: delete snapshots, end jobs, bin or crop",
           why_views_wait(workers_.front().shard.filter), unfiltered.size(),
           format_bytes(workers_.front().shard.filter.layout().bytes()), i);
    }
    used.push_back(i);
    snapshot.slots[i] = copies.emplace_back(std::move(copy));
  }

  std::deque<DrainOnExit> drains;
  for (std::size_t shard = 0; shard < workers_.size(); ++shard) {
    Worker& worker = workers_[shard];
    worker.prepare(static_cast<int>(used.size()));
    drains.emplace_back(*worker.queue);
    std::vector<void const*> input;
    std::vector<void*> output;
    std::vector<Pose> poses;
    for (std::size_t k = 0; k < used.size(); ++k) {
      WeightedView& view = snapshot.shards[shard].input.views[used[k]];
      input.push_back(view.pixels);
      poses.push_back(view.pose());
      view.pixels = output.emplace_back((*copies[k])[shard].data());
    }
    // A blocked view is still read, and an unfiltered one may hold anything beside its columns.
    for (WeightedView& view : snapshot.shards[shard].input.views) {
      if (view.weight_rad == 0) view.pixels = output.front();
    }
    int const first_row = snapshot.shards[shard].input.beam.sampling.first_row;
    worker.chain->move_to(first_row, first_row);
    worker.chain->finish(input, output, poses, steps);
  }
  for (Worker const& worker : workers_) worker.queue->finish();
  snapshot.unfinished.reset();
  return std::make_shared<Snapshot const>(std::move(snapshot));
}

std::shared_ptr<Snapshot const> finished(std::shared_ptr<Snapshot const> const& snapshot,
                                         StripeSteps steps) {
  if (!snapshot->unfinished) return snapshot;
  return make_on_all_ranks(
      snapshot->twin, errands::kFinishedSnapshot,
      [&](auto const& /*ranks*/) { return snapshot->unfinished->apply(*snapshot, steps); }, steps);
}

}  // namespace halfturn
