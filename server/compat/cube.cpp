#include "server/compat/cube.h"

#include <algorithm>
#include <cmath>

#include "pipeline/core/error.h"

namespace halfturn::server {
namespace {

constexpr float kFarthest = 16;

VoxelPoint minus(VoxelPoint a, VoxelPoint b) {
  return {a.slice - b.slice, a.row - b.row, a.column - b.column};
}

}  // namespace

Orientation read_orientation(std::span<float const> numbers) {
  Orientation orientation{};
  auto const near = [](float number) { return std::abs(number) <= kFarthest; };
  if (numbers.size() != orientation.size() || !std::ranges::all_of(numbers, near)) {
    fail(ErrorCode::kInvalidArgument, "a slice's orientation is 9 numbers between -{0} and {0}",
         kFarthest);
  }
  std::ranges::copy(numbers, orientation.begin());
  return orientation;
}

int Cube::edge() const { return std::max({volume.slices, volume.rows, volume.columns}); }

VoxelPoint Cube::point(double x, double y, double z) const {
  double const half = edge() / 2.0;
  return {(volume.slices - 1) / 2.0 + (first_slice_on_top ? -z : z) * half,
          (volume.rows - 1) / 2.0 - y * half, (volume.columns - 1) / 2.0 + x * half};
}

Plane Cube::plane(Orientation const& orientation, int size) const {
  auto const pixel = [&](int row, int column) {
    auto const along = [&](int axis) {
      return orientation[6 + axis] +
             (orientation[axis] * (column + 0.5) + orientation[3 + axis] * (row + 0.5)) / size;
    };
    return point(along(0), along(1), along(2));
  };
  VoxelPoint const origin = pixel(0, 0);
  return {origin, minus(pixel(1, 0), origin), minus(pixel(0, 1), origin), size, size};
}

std::vector<float> Cube::sample(std::span<float const> voxels, Extent3 shape, int factor,
                                int size) const {
  // For each step along an edge: the nearest voxel on each axis, or -1 outside the volume.
  std::vector<std::array<std::int64_t, 3>> nearest(size);
  for (int i = 0; i < size; ++i) {
    double const place = (2 * i + 1.0) / size - 1;
    VoxelPoint const at = point(place, place, place);
    auto const index = [&](double voxel, int whole, int binned) -> std::int64_t {
      if (voxel < -0.5 || voxel > whole - 0.5) return -1;
      return std::min(static_cast<int>((voxel + 0.5) / factor), binned - 1);
    };
    nearest[i] = {index(at.slice, volume.slices, shape.slices),
                  index(at.row, volume.rows, shape.rows),
                  index(at.column, volume.columns, shape.columns)};
  }
  std::vector<float> values;
  values.reserve(static_cast<std::size_t>(size) * size * size);
  for (auto const& z : nearest) {
    for (auto const& y : nearest) {
      for (auto const& x : nearest) {
        bool const inside = z[0] >= 0 && y[1] >= 0 && x[2] >= 0;
        values.push_back(inside ? voxels[(z[0] * shape.rows + y[1]) * shape.columns + x[2]] : 0);
      }
    }
  }
  return values;
}

}  // namespace halfturn::server
