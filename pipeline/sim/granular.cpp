#include "pipeline/sim/granular.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>

namespace halfturn {
namespace {

using std::numbers::pi;

constexpr double kLoadPeriod = 24;

double largest_radius(Ellipsoid const& body) {
  return std::max({body.radii_mm.x, body.radii_mm.y, body.radii_mm.z});
}

}  // namespace

void MovingPhantom::project(Exposure const& exposure, std::span<float> line_integrals) const {
  Moment const moment = at_(exposure.half_turns);
  Exposure shaken = exposure;
  shaken.detector.axis_column = exposure.detector.axis() + moment.runout_columns;
  phantom_.project(shaken, moment.deformation, line_integrals);
}

std::vector<Ellipsoid> granular_bodies(DetectorGeometry const& detector,
                                       GrainOptions const& options) {
  std::mt19937_64 random(options.seed);
  auto const share = [&] { return static_cast<double>(random() >> 11) * 0x1p-53; };
  double const column = options.fill * (detector.field_radius_px() * detector.pixel_mm);
  double const usual = options.radius * detector.pixel_mm;
  double const half_height = 0.75 * detector.height_mm() + usual;
  double const mu = 0.45 / column;
  std::vector<Ellipsoid> bodies{{{}, {column, column, kUnbounded}, mu}};
  double const trials = options.crowding * column * column * 1.5 * half_height / std::pow(usual, 3);
  for (int trial = 0; trial < trials; ++trial) {
    double const radius = usual * (0.7 + 0.6 * share());
    double const distance = std::max(column - radius, 0.0) * std::sqrt(share());
    double const angle = 2 * pi * share();
    Vec3 const centre{distance * std::cos(angle), distance * std::sin(angle),
                      half_height * (2 * share() - 1)};
    auto const touches = [&](Ellipsoid const& other) {
      return length(other.centre_mm - centre) < largest_radius(other) + radius;
    };
    if (std::any_of(bodies.begin() + 1, bodies.end(), touches) ||
        std::ranges::any_of(options.clearings, touches)) {
      continue;
    }
    bodies.push_back({centre, {radius, radius, radius}, trial % 3 == 0 ? -mu : mu});
  }
  return bodies;
}

std::shared_ptr<Sample const> loaded_sample(DetectorGeometry const& detector, std::uint64_t seed) {
  double const field = detector.field_radius_px() * detector.pixel_mm;
  double const grain = std::max(3.0, detector.columns / 40.0);
  Ellipsoid crack{{0.25 * field, -0.2 * field, 0},
                  {0.22 * field, 0.3 * grain * detector.pixel_mm,
                   std::min(0.22 * field, 0.3 * detector.height_mm())},
                  0,
                  25,
                  8,
                  20};
  std::vector<Ellipsoid> bodies =
      granular_bodies(detector, {.radius = grain, .seed = seed, .clearings = {crack}});
  crack.mu_per_mm = -bodies.front().mu_per_mm;
  bodies.push_back(crack);
  auto const at = [detector, field](double half_turns) {
    double const load = (1 - std::cos(2 * pi * half_turns / kLoadPeriod)) / 2;
    double const squeeze = 0.08 * load;
    double const bulge = 1 + 0.3 * squeeze;
    // The lower platen stands still.
    return MovingPhantom::Moment{{{{{bulge, 0, 0}, {0, bulge, 0}, {0, 0, 1 - squeeze}}},
                                  {0.02 * field * load, 0, squeeze * detector.height_mm() / 2}}};
  };
  return std::make_shared<MovingPhantom>(Phantom(std::move(bodies), kLoadPeriod), at);
}

}  // namespace halfturn
