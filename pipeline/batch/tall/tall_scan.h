#pragma once

#include <optional>
#include <span>
#include <vector>

#include "pipeline/batch/file_recon.h"
#include "pipeline/geometry/helix.h"

namespace halfturn {

/// The projections that a job uses, where they are at differing heights.
struct TallScan {
  Helix helix;
  std::vector<double> heights;  ///< In raw rows.
};

/// Whether these projections of a scan are at differing heights. Throws `kFailedPrecondition` where
/// that cannot be told.
bool is_tall(ScanInfo const& scan, ProjectionRange range, Settings const& settings);

/// The job's range of projections, used or not. Empty where they are at one height.
/// Throws, naming the cause, where heights are lacking or the settings cannot work with them.
std::vector<HelixView> tall_views(ScanInfo const& scan, FileJob const& job);

/// Likewise, and throws where the heights leave gaps.
std::optional<TallScan> tall_scan(ScanInfo const& scan, FileJob const& job);

}  // namespace halfturn
