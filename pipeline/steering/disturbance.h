#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "pipeline/steering/baseline.h"

namespace halfturn {

/// A half-turn with less coverage than this is not compared.
inline constexpr double kCoverageFloor = 0.75;

/// A reason to let go of a baseline.
struct Disturbance {
  std::string_view cause;
  std::string detail;
};

/// What makes a half-turn useless by itself: "beam_loss" or "coverage".
std::optional<Disturbance> spoilt(Snapshot const& snapshot);

/// What has made the views of `now` unlike those of an earlier half-turn: "settings" or
/// "references".
std::optional<Disturbance> reprocessed(Provenance const& earlier, Provenance const& now);

/// "beam_loss" where the beam is much stronger or weaker in some view than in its match.
std::optional<Disturbance> beam_changed(Snapshot const& snapshot, Reference const& reference);

}  // namespace halfturn
