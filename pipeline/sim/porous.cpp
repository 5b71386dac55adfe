#include "pipeline/sim/porous.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>

namespace halfturn {
namespace {

/// How many places are tried for a pore. Those that would touch another are given up.
constexpr int kPoreTrials = 160;
constexpr int kGrains = 120;

Ellipsoid ball(Vec3 centre_mm, double radius_mm, double mu_per_mm) {
  return {centre_mm, {radius_mm, radius_mm, radius_mm}, mu_per_mm};
}

}  // namespace

PorousRock::PorousRock(DetectorGeometry const& detector, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  // The standard distributions differ from library to library.
  auto const between = [&](double low, double high) {
    return low + (high - low) * static_cast<double>(random() >> 11) * 0x1p-53;
  };
  double const core = 0.85 * detector.field_radius_px() * detector.pixel_mm;
  double const half_height = detector.height_mm() / 2;
  auto const place = [&](double margin) {
    double const distance = (core - margin) * std::sqrt(between(0, 1));
    double const angle = between(0, 2 * std::numbers::pi);
    return Vec3{distance * std::cos(angle), distance * std::sin(angle),
                std::max(half_height - margin, 0.0) * between(-1, 1)};
  };
  double const rock = 0.7 / core;
  water_per_mm_ = 0.45 * rock;
  solids_.push_back({{}, {core, core, kUnbounded}, rock});

  std::vector<Pore> pores;
  auto const near_a_pore = [&](Vec3 centre, double radius, double clearance) {
    return std::ranges::any_of(pores, [&](Pore const& pore) {
      Vec3 const gap = pore.centre_mm - centre;
      return std::hypot(gap.x, gap.y, gap.z) < clearance * (pore.radius_mm + radius);
    });
  };
  for (int trial = 0; trial < kPoreTrials; ++trial) {
    double const radius = core * between(0.07, 0.13);
    Pore const pore{place(1.3 * radius), radius};
    if (near_a_pore(pore.centre_mm, radius, 1.2)) continue;
    pores.push_back(pore);
    solids_.push_back(ball(pore.centre_mm, radius, -rock));
    if (pores.size() % 4 != 0) wettable_.push_back(pore);
    // Crystals line the wall, for a zoomed scan to reveal.
    for (int crystal = 0; crystal < 5; ++crystal) {
      double const angle = between(0, 2 * std::numbers::pi);
      Vec3 const outwards{std::cos(angle), std::sin(angle), 0};
      solids_.push_back(ball(pore.centre_mm + 1.1 * radius * outwards, 0.11 * radius, 2 * rock));
    }
  }
  for (int grain = 0; grain < kGrains; ++grain) {
    double const radius = core * between(0.008, 0.02);
    Vec3 const centre = place(radius);
    if (!near_a_pore(centre, radius, 1)) solids_.push_back(ball(centre, radius, rock));
  }
}

void PorousRock::drain() { dry_ = (dry_ + 1) % (wettable_.size() + 1); }

std::optional<Pore> PorousRock::drained() const {
  return dry_ > 0 ? std::optional(wettable_[dry_ - 1]) : std::nullopt;
}

Phantom PorousRock::phantom() const {
  std::vector<Ellipsoid> bodies = solids_;
  for (std::size_t i = dry_; i < wettable_.size(); ++i) {
    bodies.push_back(ball(wettable_[i].centre_mm, wettable_[i].radius_mm, water_per_mm_));
  }
  return Phantom(std::move(bodies));
}

}  // namespace halfturn
