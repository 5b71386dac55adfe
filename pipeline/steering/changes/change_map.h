#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "pipeline/steering/changes/difference.h"
#include "pipeline/steering/slabs.h"

namespace halfturn {

/// The map puts in each level's `sample` and `plain`.
struct MapLeftovers {
  CellPyramid const* sample = nullptr;  ///< Null where no motion was followed.
  CellPyramid const* plain = nullptr;
  std::array<Leftovers, CellPyramid::kLevels> levels{};
};

/// The reconstructed difference, kept on the device as means over cells of 2, 4 and 8 voxels, with
/// a map of its noise. Cells are numbered from the whole volume's corner.
class ChangeMap {
 public:
  static constexpr int kLevels = CellPyramid::kLevels;
  /// How many slices of cells a shard holds beyond its own, which bounds the motion that is
  /// followed across a border.
  static constexpr int kRim = 16;
  /// How many of those, at each level, a search for peaks reads.
  static constexpr int kReach = 2;

  /// The scope's first slice is a multiple of `Slabs::kAlignment`. `views` is a half-turn's.
  ChangeMap(MonitorQueues& queues, Scope const& scope, int views);
  ~ChangeMap();

  Scope const& scope() const { return scope_; }

  /// The cells of a level that the scope covers.
  Box cells(int level) const;

  /// The significance that noise alone reaches somewhere less than once in 10,000 comparisons.
  double default_threshold() const;

  /// `rows` are the only ones in which it has changed since the map was last made of it.
  void update(Difference const& difference, std::optional<SliceRange> rows = {});

  /// The change, in slices from the scope's first. Whoever writes its first level calls `refresh`.
  CellPyramid& signal() { return signal_; }
  void refresh();

  /// The root mean square of the change within the field of view, less that of the noise.
  double rms() const;

  /// In no order. `noise_floor` is added to the measured noise. Where there are too many peaks to
  /// list, the threshold is raised until there are not.
  std::vector<Peak> peaks(double threshold, double noise_floor, MapLeftovers const& leftovers = {});

  /// `box` lies within `cells(level)`, and fits a lane's scratch memory.
  std::vector<float> crop(int level, Box const& box);

 private:
  struct Part;

  struct TotalPower {
    double squares = 0;
    double count = 0;
  };

  /// The noise of each level's cubes, and then the signal in cells as large as the first of those.
  BandedCells const& measured(int list) const { return list < kLevels ? noise_[list] : signal_[1]; }
  void reconstruct(std::size_t part, Difference const& difference, SliceRange wanted);
  void measure_power(std::size_t part, int list);
  void add_up_power();
  float sigma_scale(int level) const;
  void add_peaks(std::size_t part, double threshold, double noise_floor,
                 MapLeftovers const& leftovers, std::vector<Peak>& peaks);

  MonitorQueues& queues_;
  Scope scope_;
  CellPyramid signal_;
  CellPyramid noise_;  ///< A cell for each second cube of the signal's level.
  std::vector<std::unique_ptr<Part>> parts_;
  std::array<TotalPower, kLevels + 1> power_;
};

}  // namespace halfturn
