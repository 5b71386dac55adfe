#include "server/layers/layer.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <optional>
#include <type_traits>

#include "pipeline/core/half.h"
#include "pipeline/core/raw_type.h"

namespace halfturn::server {
namespace {

/// Slice, row and column, in the layer's voxels.
using Point = std::array<double, 3>;
using Edges = std::array<int, 3>;

/// Rounding must not decide which voxel a point on a boundary falls in, or which ones have weight.
constexpr double kSlack = 1e-6;

template <class T>
auto number_of(T element) {
  if constexpr (std::is_integral_v<T>) {
    return std::uint32_t{element};
  } else {
    return to_float(element);
  }
}

/// Calls `work` with a pointer to the voxels in their own type.
template <class Work>
void with_voxels(Layer const& layer, Work const& work) {
  auto const as = [&]<class T>(T) { work(reinterpret_cast<T const*>(layer.voxels.data())); };
  if (layer.info.dtype == DType::kFloat16) {
    as(Half{});
  } else {
    with_raw_type(layer.info.dtype, as);
  }
}

Point point_in(Grid const& grid, Vec3 place) {
  auto const along = [&](Vec3 step) { return dot(place - grid.origin, step) / dot(step, step); };
  return {along(grid.slice_step), along(grid.row_step), along(grid.column_step)};
}

/// Nothing outside, and for a point that is no number.
std::optional<Index3> nearest(Point const& point, Extent3 shape) {
  Edges const edges{shape.slices, shape.rows, shape.columns};
  Edges index{};
  for (int axis = 0; axis < 3; ++axis) {
    double const whole = std::floor(point[axis] + 0.5 + kSlack);
    if (std::isnan(whole) || whole < 0 || whole >= edges[axis]) return std::nullopt;
    index[axis] = static_cast<int>(whole);
  }
  return Index3{index[0], index[1], index[2]};
}

/// A voxel without weight is not read, so that its NaN does not spread.
template <class T>
float interpolate(T const* voxels, Extent3 shape, Point const& point) {
  Edges const edges{shape.slices, shape.rows, shape.columns};
  Edges low{};
  Point share{};
  for (int axis = 0; axis < 3; ++axis) {
    double const within = std::clamp(point[axis], 0.0, edges[axis] - 1.0);
    low[axis] = static_cast<int>(within + kSlack);
    share[axis] = within - low[axis] > kSlack ? within - low[axis] : 0;
  }
  double sum = 0;
  for (int corner = 0; corner < 8; ++corner) {
    Edges at = low;
    double weight = 1;
    for (int axis = 0; axis < 3; ++axis) {
      bool const high = (corner >> axis & 1) != 0;
      at[axis] += high ? 1 : 0;
      weight *= high ? share[axis] : 1 - share[axis];
    }
    if (weight > 0) sum += weight * to_float(voxels[shape.offset({at[0], at[1], at[2]})]);
  }
  return static_cast<float>(sum);
}

template <class T>
auto value_at(T const* voxels, Extent3 shape, Point const& point) {
  std::optional<Index3> const voxel = nearest(point, shape);
  if constexpr (std::is_integral_v<T>) {
    return voxel ? number_of(voxels[shape.offset(*voxel)]) : 0U;
  } else {
    return voxel ? interpolate(voxels, shape, point) : std::numeric_limits<float>::quiet_NaN();
  }
}

}  // namespace

ValueRange Layer::find_range() const {
  ValueRange range;
  with_voxels(*this, [&](auto const* typed) {
    using Limits = std::numeric_limits<decltype(number_of(*typed))>;
    auto low = Limits::max();
    auto high = Limits::lowest();
    for (auto const element : std::span(typed, info.grid.shape.count())) {
      auto const value = number_of(element);
      if (!std::isfinite(value)) continue;
      low = std::min(low, value);
      high = std::max(high, value);
    }
    if (low <= high) range = {static_cast<double>(low), static_cast<double>(high)};
  });
  return range;
}

void Layer::slice(Grid const& plane, std::int64_t first, std::span<std::byte> pixels) const {
  with_voxels(*this, [&](auto const* typed) {
    std::int64_t pixel = first;
    for (std::size_t at = 0; at < pixels.size(); at += kPixelBytes, ++pixel) {
      std::int64_t const row = pixel / plane.shape.columns;
      std::int64_t const column = pixel % plane.shape.columns;
      Vec3 const place = plane.position({0, static_cast<double>(row), static_cast<double>(column)});
      auto const value = value_at(typed, info.grid.shape, point_in(info.grid, place));
      static_assert(sizeof value == kPixelBytes);
      std::memcpy(&pixels[at], &value, kPixelBytes);
    }
  });
}

}  // namespace halfturn::server
