#include <algorithm>
#include <array>
#include <climits>
#include <optional>
#include <span>

#include "pipeline/cpu/backproject_loops.h"
#include "pipeline/cpu/operations.h"
#include "pipeline/cpu/wide.h"
#include "pipeline/kernels/storage_type.h"

namespace halfturn::cpu {
namespace {

constexpr int kTileVoxels = 4096;
constexpr int kPatchPixels = 8192;

/// Backprojects the views onto one tile after another.
template <class T>
class GeneralTile {
 public:
  explicit GeneralTile(Target const& target) : target_(target) {}

  void run(Box const& box, std::span<GeneralRay const> rays) {
    // Offsets from the middle are the smallest, and so the most exact.
    Index3 const middle{box.first.slice + box.shape.slices / 2, box.first.row + box.shape.rows / 2,
                        box.first.column + box.shape.columns / 2};
    count_ = 0;
    low_ = {box.first.slice - middle.slice, box.first.row - middle.row,
            box.first.column - middle.column};
    shape_ = box.shape;
    for_each_voxel(box, [&](Index3 at, bool inside) {
      if (!inside) return;
      slices_[count_] = static_cast<float>(at.slice - middle.slice);
      rows_[count_] = static_cast<float>(at.row - middle.row);
      columns_[count_++] = static_cast<float>(at.column - middle.column);
    });
    std::fill_n(sums_.begin(), round_up(count_, kGeneralLanes), 0.0f);
    for (GeneralRay const& ray : rays.first(count_ > 0 ? rays.size() : 0)) {
      add(ray, LocalGeneralRay::of(ray, target_.layout, middle));
    }
    int next = 0;
    for_each_voxel(box, [&](Index3 at, bool inside) {
      target_.store(target_.shape.offset(at), inside ? sums_[next++] : 0);
    });
  }

 private:
  /// Whole groups of rows, and columns, of a view and the zeros round it.
  struct Patch {
    int first_group;
    int groups;
    int first_column;
    int columns;
  };

  template <class Body>
  void for_each_voxel(Box const& box, Body const& body) const {
    for (int row = box.first.row; row < box.first.row + box.shape.rows; ++row) {
      for (int column = box.first.column; column < box.first.column + box.shape.columns; ++column) {
        bool const inside = target_.mask.contains(row, column);
        for (int slice = 0; slice < box.shape.slices; ++slice) {
          body(Index3{box.first.slice + slice, row, column}, inside);
        }
      }
    }
  }

  /// What the tile reads. Nothing where it reaches the source, or reads too much to be staged.
  std::optional<Patch> footprint(LocalGeneralRay const& ray) const {
    Index3 first{0, INT_MAX, INT_MAX};
    Index3 last{0, INT_MIN, INT_MIN};
    for (int corner = 0; corner < 8; ++corner) {
      Hit const hit = ray.hit(low_.slice + (corner & 1) * (shape_.slices - 1),
                              low_.row + (corner >> 1 & 1) * (shape_.rows - 1),
                              low_.column + (corner >> 2) * (shape_.columns - 1), false, false);
      if (hit.gain == 0) return std::nullopt;
      first = {0, std::min(first.row, hit.row), std::min(first.column, hit.column)};
      last = {0, std::max(last.row, hit.row + 1), std::max(last.column, hit.column + 1)};
    }
    ViewLayout const& layout = target_.layout;
    auto const group = [&](int row) { return std::clamp(row >> 3, -1, layout.groups()); };
    auto const column = [&](int at) { return std::clamp(at, -1, layout.columns); };
    Patch const patch{group(first.row), group(last.row) - group(first.row) + 1,
                      column(first.column), column(last.column) - column(first.column) + 1};
    bool const fits = std::int64_t{patch.groups} * kGroupRows * (patch.columns + 1) < kPatchPixels;
    return fits ? std::optional(patch) : std::nullopt;
  }

  /// False where the patch lies wholly outside the view.
  bool stage(void const* pixels, Patch const& patch) {
    ViewLayout const layout = target_.layout;
    int const height = patch.groups * kGroupRows;
    int const first_group = std::max(patch.first_group, 0);
    int const end_group = std::min(patch.first_group + patch.groups, layout.groups());
    int const begin = std::max(patch.first_column, 0);
    int const end = std::min(patch.first_column + patch.columns, layout.columns);
    if (first_group >= end_group || begin >= end) return false;
    if (end_group - first_group < patch.groups || end - begin < patch.columns) {
      std::fill_n(patch_.begin(), height * patch.columns, 0.0f);
    }
    std::fill_n(&patch_[height * patch.columns], height + 1, 0.0f);
    call_wide([&] {
      for (int g = first_group; g < end_group; ++g) {
        auto const* line =
            static_cast<RowGroup<T> const*>(pixels) + std::int64_t{g} * layout.columns;
        for (int column = begin; column < end; ++column) {
          float* const to = &patch_[(column - patch.first_column) * height +
                                    (g - patch.first_group) * kGroupRows];
#ifndef __clang__
#pragma GCC ivdep
#pragma GCC unroll 1
#endif
          for (int r = 0; r < kGroupRows; ++r) to[r] = to_float(line[column].rows[r]);
        }
      }
    });
    return true;
  }

  void add(GeneralRay const& ray, LocalGeneralRay local) {
    std::optional<Patch> const patch = footprint(local);
    if (!patch) {
      for (int i = 0; i < count_; ++i) {
        Hit const hit = local.hit(slices_[i], rows_[i], columns_[i], target_.nearest,
                                  target_.distance_weighted);
        sums_[i] += ray.weight * hit.read(static_cast<T const*>(ray.pixels), target_.layout);
      }
    } else if (stage(ray.pixels, *patch)) {
      local.base_row -= patch->first_group * kGroupRows;
      local.base_column -= patch->first_column;
      add_general_tile({patch_.data(), patch->groups * kGroupRows, patch->columns, local,
                        ray.weight, target_.nearest, target_.distance_weighted},
                       {slices_.data(), rows_.data(), columns_.data(), count_}, sums_.data());
    }
  }

  // The voxels inside the mask, counted from the tile's middle.
  alignas(64) std::array<float, kTileVoxels> slices_{};
  alignas(64) std::array<float, kTileVoxels> rows_{};
  alignas(64) std::array<float, kTileVoxels> columns_{};
  alignas(64) std::array<float, kTileVoxels> sums_{};
  alignas(64) std::array<float, kPatchPixels> patch_{};
  Target const& target_;
  Index3 low_{};
  Extent3 shape_{};
  int count_ = 0;
};

}  // namespace

void backproject(Workers& workers, Target const& target, std::span<GeneralRay const> rays) {
  auto const [slices, rows, columns] = target.shape;
  int const edge = std::min({slices, rows, columns}) <= 4 ? 32 : 16;
  Extent3 const tiles{ceil_div(slices, edge), ceil_div(rows, edge), ceil_div(columns, edge)};
  with_storage_type(target.layout.precision, [&]<class T>(T) {
    workers.run(tiles.count(), 1, [&](std::int64_t begin, std::int64_t end) {
      GeneralTile<T> tile(target);
      for (std::int64_t task = begin; task < end; ++task) {
        Index3 const first{static_cast<int>(task / tiles.columns / tiles.rows) * edge,
                           static_cast<int>(task / tiles.columns % tiles.rows) * edge,
                           static_cast<int>(task % tiles.columns) * edge};
        tile.run({first,
                  {std::min(edge, target.shape.slices - first.slice),
                   std::min(edge, target.shape.rows - first.row),
                   std::min(edge, target.shape.columns - first.column)}},
                 rays);
      }
    });
  });
}

}  // namespace halfturn::cpu
