#pragma once

#include <vector>

#include "pipeline/settings/table.h"

namespace halfturn {

/// The part of the settings' table that concerns corrections.
std::vector<SettingInfo> correction_rows();

/// As `validate`, which calls it.
void validate_corrections(Settings const& settings);

/// For valid settings. Throws `kInvalidArgument` where they do not fit the detector.
FrameCorrections frame_corrections(Settings const& settings, FrameFormat const& format,
                                   Sampling const& sampling);
StripeSpec stripe_spec(Settings const& settings);

}  // namespace halfturn
