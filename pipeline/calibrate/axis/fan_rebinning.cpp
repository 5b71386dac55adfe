#include "pipeline/calibrate/axis/fan_rebinning.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "pipeline/geometry/grid.h"

namespace halfturn {

ParallelViews rebin_fan(ViewProfiles const& attenuation, std::span<std::size_t const> views,
                        std::span<double const> angles_rad, double axis, double distance) {
  constexpr double kTurn = 2 * std::numbers::pi;
  ParallelViews parallel;
  if (views.size() < 2) return parallel;
  double const start = angles_rad[views.front()];
  std::vector<double> along;
  std::vector<std::vector<Profile> const*> bands;
  for (std::size_t const view : views) {
    along.push_back(within_turn(angles_rad[view] - start));
    bands.push_back(&attenuation.at(view));
  }
  double const step = along.back() / static_cast<double>(views.size() - 1);
  bool const closed = kTurn - along.back() < 3 * step;
  if (closed) {
    along.push_back(kTurn);
    bands.push_back(bands.front());
  }
  std::vector<double> fan(bands.front()->front().size());
  for (std::size_t u = 0; u < fan.size(); ++u) fan[u] = std::atan((u - axis) / distance);

  // The ray of column u in the view at t belongs to the parallel view at t - fan[u].
  double const first = closed ? 0 : -fan.front();
  double const last = closed ? kTurn - step / 2 : along.back() - fan.back();
  for (int i = 0; first + i * step <= last; ++i) {
    double const angle = first + i * step;
    std::vector<Profile> made = *bands.front();
    for (std::size_t u = 0; u < fan.size(); ++u) {
      double const at = closed ? within_turn(angle + fan[u]) : angle + fan[u];
      auto const next = std::upper_bound(along.begin() + 1, along.end() - 1, at) - along.begin();
      auto const share =
          static_cast<float>((at - along[next - 1]) / (along[next] - along[next - 1]));
      for (std::size_t band = 0; band < made.size(); ++band) {
        made[band][u] = std::lerp((*bands[next - 1])[band][u], (*bands[next])[band][u], share);
      }
    }
    parallel.attenuation.emplace(i, std::move(made));
    parallel.angles_rad.push_back(start + angle);
  }
  return parallel;
}

}  // namespace halfturn
