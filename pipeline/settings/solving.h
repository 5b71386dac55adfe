#pragma once

#include <vector>

#include "pipeline/settings/table.h"

namespace halfturn {

/// The table's rows for the solvers.
std::vector<SettingInfo> solver_rows();

SolverOptions solver_options(Settings const& settings);

}  // namespace halfturn
