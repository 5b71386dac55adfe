#include "pipeline/batch/tall/view_lots.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

namespace halfturn {

std::vector<ViewLot> lots_for(FilePlan const& plan, std::span<double const> heights,
                              Sampling const& crop, RowRange slabs) {
  double const first_slice = plan.volume.grid.origin.z - Beam{crop}.volume_grid(1).origin.z;
  auto const slab_of = [&](double height, double row) {
    return static_cast<int>(
        std::floor(((height - first_slice) / crop.factor + row) / plan.slab_slices));
  };
  auto const count = ceil_div<std::size_t>(heights.size(), plan.lot_views);
  std::vector<ViewLot> lots;
  for (std::size_t i = 0; i < count; ++i) {
    std::size_t const first = heights.size() * i / count;
    auto const some = heights.subspan(first, heights.size() * (i + 1) / count - first);
    auto const [low, high] = std::ranges::minmax(some);
    RowRange const seen{std::max(slab_of(low, -0.5), slabs.first),
                        std::min(slab_of(high, crop.rows) + 1, slabs.end)};
    if (seen.first < seen.end) lots.push_back({first, some.size(), seen});
  }
  std::ranges::stable_sort(lots, {}, [](ViewLot const& lot) { return lot.slabs.first; });
  return lots;
}

int most_held(std::span<ViewLot const> lots) {
  std::map<int, int> changes;
  for (ViewLot const& lot : lots) {
    changes[lot.slabs.first] += static_cast<int>(lot.count);
    changes[lot.slabs.end] -= static_cast<int>(lot.count);
  }
  int most = 1;
  for (int held = 0; auto const& [slab, change] : changes) most = std::max(most, held += change);
  return most;
}

HeldLots::HeldLots(std::span<ViewLot const> lots, FilteredViews all, std::byte* memory, Load load)
    : coming_(lots), all_(std::move(all)), load_(std::move(load)), free_(most_held(lots)) {
  for (std::size_t i = 0; i < free_.size(); ++i) free_[i] = memory + i * all_.layout().bytes();
}

FilteredViews HeldLots::views_for(int slab) {
  std::erase_if(held_, [&](auto const& held) {
    auto const& [lot, slots] = held;
    if (lot.slabs.end <= slab) free_.insert(free_.end(), slots.begin(), slots.end());
    return lot.slabs.end <= slab;
  });
  for (; !coming_.empty() && coming_.front().slabs.first <= slab; coming_ = coming_.subspan(1)) {
    ViewLot const& lot = coming_.front();
    auto const taken = std::span(free_).last(lot.count);
    held_.emplace_back(lot, std::vector(taken.begin(), taken.end()));
    free_.resize(free_.size() - lot.count);
    load_(lot, held_.back().second);
  }
  FilteredViews input{all_.beam, all_.precision, {}, all_.helix};
  for (auto const& [lot, slots] : held_) {
    for (std::size_t i = 0; i < lot.count; ++i) {
      input.views.emplace_back(all_.views[lot.first + i]).pixels = slots[i];
    }
  }
  return input;
}

}  // namespace halfturn
