#include "pipeline/geometry/rig.h"

#include <cmath>

namespace halfturn {

Vec3 Rig::central_ray() const { return unit(cone ? centre - source : -1 * source); }

Vec3 Rig::tangent() const { return unit(cross(central_ray(), {0, 0, 1})); }

double Rig::reduction() const {
  Vec3 const normal = cross(column_step, row_step);
  return cone ? dot(centre - source, normal) / dot(first_pixel - source, normal) : 1;
}

double Rig::column_width() const { return std::abs(dot(column_step, tangent())) * reduction(); }

Matrix34 Rig::world_to_pixel() const {
  // Cone:     point - source      = w (column column_step + row row_step + (first_pixel - source)).
  // Parallel: point - first_pixel = column column_step + row row_step + distance source.
  // Cramer's rule solves either.
  Vec3 const third = ray(0, 0);
  Vec3 const from = cone ? source : first_pixel;
  Vec3 const normal = cross(column_step, row_step);
  double const scale = 1 / (dot(normal, third) * reduction());
  auto const row_of = [&](Vec3 across) {
    Vec3 const v = scale * across;
    return std::array{v.x, v.y, v.z, -dot(v, from)};
  };
  return {{row_of(cross(row_step, third)), row_of(cross(third, column_step)),
           cone ? row_of(normal) : std::array<double, 4>{0, 0, 0, 1}}};
}

}  // namespace halfturn
