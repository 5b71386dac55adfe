#pragma once

#include <array>
#include <span>
#include <vector>

#include "pipeline/compute/array.h"
#include "pipeline/compute/kernels/steering/change_cells.h"
#include "pipeline/steering/monitor_queues.h"

namespace halfturn {

struct OwnedCells {
  Array<float> memory;
  Cells cells;

  OwnedCells() = default;
  OwnedCells(Backend& backend, Extent3 shape)
      : memory(backend, shape.count()), cells{memory.data(), shape} {}
};

/// How the shards divide a stack whose slices are each made from a few detector rows.
struct Banding {
  struct Part {
    std::size_t shard = 0;
    SliceRange made;  ///< Its rows add to these slices.
    SliceRange own;   ///< It alone works on these, which begin in its rows. There may be none.
    SliceRange held;  ///< It has memory for these, which take in a rim of its neighbours'.
  };

  struct Spec {
    int first_row = 0;  ///< Of the first slice, in `whole`.
    int rows_in_a_slice = 1;
    int slices = 0;
    int rim = 0;
    int halvings = 0;  ///< How often the stack will be halved.
  };

  Banding(MonitorQueues& queues, Sampling const& whole, Spec const& spec);

  /// Of a stack of `count` slices, each made from two of these.
  Banding halved(int count) const;

  int slices;
  std::vector<Part> parts;  ///< Those of this process.
};

/// Such a stack on the devices. Each part writes what its own rows add. Once those are added up, it
/// has the true values in its own slices and around them. One shard is one part that has all. Under
/// MPI, all ranks make the same calls.
class BandedCells {
 public:
  BandedCells(MonitorQueues& queues, Banding banding, int rows, int columns);

  Banding const& banding() const { return banding_; }
  std::size_t parts() const { return memory_.size(); }
  Banding::Part const& part(std::size_t index) const { return banding_.parts[index]; }
  MonitorQueue& lane(std::size_t index) const { return (*queues_)[part(index).shard]; }

  /// Of the whole stack.
  Extent3 shape() const { return {banding_.slices, rows_, columns_}; }

  /// No more than it was made with. The values are lost.
  void set_rows(int rows) { rows_ = rows; }

  CellBand operator[](std::size_t index) const;

  /// Some of the slices that a part holds.
  Cells cut(std::size_t index, SliceRange slices) const;

  /// Enqueues what must come before the parts write.
  void prepare() const;

  /// Makes the values true up to `reach` slices from each part's own, within its rim.
  void add_up(int reach);

  /// The same further out, for values that have been added up.
  void widen(int reach);

 private:
  void trade_slices(SliceRange Banding::Part::* given, int reach);

  MonitorQueues* queues_;
  Banding banding_;
  int rows_;
  int columns_;
  int reach_ = 0;
  std::vector<Array<float>> memory_;
};

/// Cells, and their means over 2 and 4 each way.
class CellPyramid {
 public:
  static constexpr int kLevels = 3;

  CellPyramid(MonitorQueues& queues, Banding banding, int rows, int columns);

  BandedCells& operator[](int level) { return levels_[level]; }
  BandedCells const& operator[](int level) const { return levels_[level]; }

  /// Makes the coarser levels from what the parts have written to the first, and adds all up.
  void add_up(int reach);

 private:
  std::vector<BandedCells> levels_;
};

}  // namespace halfturn
