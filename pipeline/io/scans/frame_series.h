#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "pipeline/io/scans/frame_stack.h"

namespace halfturn {

/// The type of each frame of a stack. Empty for one that is to be left out.
using FrameRoles = std::vector<std::optional<FrameType>>;

struct StoredAngles {
  std::vector<double> values;  ///< Some may not be finite.
  std::string unit;            ///< As for `angles_in_degrees`.
  std::string source;          ///< For messages.
  double offset = 0;           ///< Is added to each, in that unit.
};

/// Finds a layout's own angles, if it has any.
using AngleFinder = std::function<std::optional<StoredAngles>()>;

std::vector<double> even_angles(double first, double step, std::size_t count);

/// Throws `kInvalidArgument` where there are fewer `frames` than are counted.
FrameRoles counted_roles(SeriesCounts const& counts, int frames);

/// Adds a stack's frames to `scan`. Their angles come from the options, or else from `find_angles`,
/// or else from a guess. Throws `kInvalidArgument` where which frame has which is unknown.
void add_series(Stack const& stack, FrameRoles const& roles, AngleFinder const& find_angles,
                ScanOptions const& options, ScanContents& scan);

}  // namespace halfturn
