#include "pipeline/compute/ray_bundles.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace halfturn {

std::vector<Ray> in_bundles(std::span<Ray const> rays) {
  std::vector<std::pair<float, Ray const*>> by_angle;
  by_angle.reserve(rays.size());
  for (Ray const& ray : rays) {
    by_angle.emplace_back(std::atan2(static_cast<float>(ray.column.per_row),
                                     static_cast<float>(ray.column.per_column)),
                          &ray);
  }
  std::ranges::sort(by_angle);

  std::vector<Ray> bundles;
  bundles.reserve(rays.size() + kBundleViews);
  auto const fill = [&] {
    while (bundles.size() % kBundleViews != 0) {
      bundles.push_back({bundles.back().pixels, bundles.back().column, 0, 0});
    }
  };
  for (auto const& [angle, ray] : by_angle) {
    auto const strays = [column = ray->column](Ray const& other) {
      double const down = other.column.per_row - column.per_row;
      double const across = other.column.per_column - column.per_column;
      return down * down + across * across > kBundleSpread * kBundleSpread;
    };
    if (std::ranges::any_of(std::span(bundles).last(bundles.size() % kBundleViews), strays)) fill();
    bundles.push_back(*ray);
  }
  fill();
  return bundles;
}

}  // namespace halfturn
