#pragma once

#include <string>
#include <vector>

#include "pipeline/settings/table.h"

namespace halfturn {

/// The part of the settings' table that concerns corrections.
std::vector<SettingInfo> correction_rows();

/// As `validate`, which calls it.
void validate_corrections(Settings const& settings);

/// A sentence for each parameter that has been changed while its correction is off. Such settings
/// are kept, so that a correction can be switched off and on again.
std::vector<std::string> idle_settings(Settings const& settings);

/// For valid settings. Throws `kInvalidArgument` where they do not fit the sampling.
FrameCorrections frame_corrections(Settings const& settings, Sampling const& sampling);
StripeSpec stripe_spec(Settings const& settings);

}  // namespace halfturn
