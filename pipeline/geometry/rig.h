#pragma once

#include "pipeline/geometry/grid.h"

namespace halfturn {

/// A source and a flat detector, in the sample's frame.
struct Rig {
  bool cone = false;
  Vec3 source;       ///< For parallel rays: any step along them, towards the source.
  Vec3 first_pixel;  ///< The centre of pixel (0, 0).
  Vec3 column_step;
  Vec3 row_step;
  Vec3 centre;  ///< The point of the axis that the central ray goes through.

  Vec3 pixel(double row, double column) const {
    return first_pixel + row * row_step + column * column_step;
  }

  /// A step along a pixel's ray: from the source, or for parallel rays, towards it.
  Vec3 ray(double row, double column) const { return cone ? pixel(row, column) - source : source; }

  /// The unit vector along which the central ray travels.
  Vec3 central_ray() const;

  /// The level unit vector across the central ray, along which the source moves as the angle grows.
  Vec3 tangent() const;

  /// The size of a thing at `centre` as a share of its image: 1 over the magnification.
  double reduction() const;

  /// How far apart the rays of neighbouring columns pass `centre`, along the tangent.
  double column_width() const;

  /// Its `w` is 1 at `centre`, and 0 at the source.
  Matrix34 world_to_pixel() const;
};

}  // namespace halfturn
