#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "pipeline/sim/phantom.h"

namespace halfturn {

struct Pore {
  Vec3 centre_mm;
  double radius_mm = 0;
};

/// A core of rock with round pores, some full of water, and with grains too fine for the detector
/// that it is made to fit. The same seed gives the same rock, and the same order of draining.
class PorousRock {
 public:
  PorousRock(DetectorGeometry const& detector, std::uint64_t seed);

  /// Empties a wet pore. Where there is none, it fills them all again instead.
  void drain();

  /// The last pore to drain, while it is dry.
  std::optional<Pore> drained() const;

  Phantom phantom() const;

 private:
  std::vector<Ellipsoid> solids_;
  std::vector<Pore> wettable_;  ///< In order of draining.
  std::size_t dry_ = 0;
  double water_per_mm_ = 0;
};

}  // namespace halfturn
