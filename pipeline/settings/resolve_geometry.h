#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "pipeline/settings/resolve.h"

// What the geometry's settings mean. All take valid settings.

namespace halfturn {

inline constexpr double kMaxLaminoDeg = 80;

/// Whether the beam is parallel and square to the axis, so that a slice is one detector row.
bool is_level(Settings const& settings);

/// Whether the rays come from a point.
bool diverges(Settings const& settings);

/// The arc that a scan covers unless the settings say otherwise.
double usual_span_deg(Settings const& settings);

/// Where the axis falls unless the settings say otherwise: a raw column.
double usual_axis(Settings const& settings, FrameFormat const& format);

/// Amends what has been resolved as if for a level beam. Throws as `resolve` does.
void resolve_geometry(Settings const& settings, ResolvedSettings& resolved);

/// The pose of the projection with this number. In a vector geometry that is what the frame
/// `stated`, or else the table's, and has its own angle; where neither is usable it has no vectors.
Pose pose_of(Settings const& settings, std::uint64_t number, double angle_deg,
             std::optional<RigVectors> const& stated = {});

/// Why a projection has no pose in a vector geometry, as the rest of a sentence about the frame.
/// Empty where it has one.
std::string pose_fault(Settings const& settings, FrameHeader const& header);

}  // namespace halfturn
