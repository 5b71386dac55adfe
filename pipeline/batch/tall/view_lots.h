#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "pipeline/batch/file_plan.h"

namespace halfturn {

/// Views of a tall scan that follow each other, and are read and corrected together.
struct ViewLot {
  std::size_t first = 0;
  std::size_t count = 0;
  RowRange slabs;  ///< Those of the volume that it sees.
};

/// The lots that a plan's `slabs` need, in the order in which they need them. Each is read once,
/// and stays on the device from its first slab to its last.
std::vector<ViewLot> lots_for(FilePlan const& plan, std::span<double const> heights,
                              Sampling const& crop, RowRange slabs);

/// How many of their views are on the device together, at most.
int most_held(std::span<ViewLot const> lots);

/// Keeps those of a tall scan's views on the device that the slab in hand needs. Slots are used
/// again at once, so loading and reconstructing must share one queue.
class HeldLots {
 public:
  /// Enqueues bringing a lot's filtered views into the slots.
  using Load = std::function<void(ViewLot const&, std::span<void* const> slots)>;

  /// `all` has every view, but for its pixels. `memory` has room for `most_held(lots)` of them.
  HeldLots(std::span<ViewLot const> lots, FilteredViews all, std::byte* memory, Load load);

  /// Slabs are asked for in their order.
  FilteredViews views_for(int slab);

 private:
  std::span<ViewLot const> coming_;
  FilteredViews all_;
  Load load_;
  std::vector<void*> free_;
  std::vector<std::pair<ViewLot, std::vector<void*>>> held_;
};

}  // namespace halfturn
