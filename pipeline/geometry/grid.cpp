#include "pipeline/geometry/grid.h"

#include <algorithm>

namespace halfturn {

Grid Grid::part(Box const& box) const {
  VoxelPoint const first{static_cast<double>(box.first.slice), static_cast<double>(box.first.row),
                         static_cast<double>(box.first.column)};
  return {position(first), slice_step, row_step, column_step, box.shape};
}

Grid Grid::part(Plane const& plane) const {
  return {position(plane.origin),
          {},
          displacement(plane.row_step),
          displacement(plane.column_step),
          {1, plane.rows, plane.columns}};
}

Grid Grid::binned(int factor) const {
  auto const blocks = [&](int edge) { return std::max(1, edge / factor); };
  auto const middle = [&](int edge) { return (std::min(edge, factor) - 1) / 2.0; };
  return {position({middle(shape.slices), middle(shape.rows), middle(shape.columns)}),
          factor * slice_step,
          factor * row_step,
          factor * column_step,
          {blocks(shape.slices), blocks(shape.rows), blocks(shape.columns)}};
}

Pixel Matrix34::pixel_of(Vec3 point) const {
  return {term(1, point) / term(2, point), term(0, point) / term(2, point)};
}

Matrix34 operator*(Matrix34 const& world_to_pixel, Grid const& grid) {
  Matrix34 result;
  for (std::size_t i = 0; i < result.rows.size(); ++i) {
    auto const& m = world_to_pixel.rows[i];
    auto const dot = [&](Vec3 v) { return m[0] * v.x + m[1] * v.y + m[2] * v.z; };
    result.rows[i] = {dot(grid.column_step), dot(grid.row_step), dot(grid.slice_step),
                      dot(grid.origin) + m[3]};
  }
  return result;
}

}  // namespace halfturn
