#pragma once

#include <vector>

#include "pipeline/settings/table.h"

namespace halfturn {

/// The part of the settings' table that concerns the geometry.
std::vector<SettingInfo> geometry_rows();

/// As `validate`, which calls it.
void validate_geometry(Settings const& settings);

}  // namespace halfturn
