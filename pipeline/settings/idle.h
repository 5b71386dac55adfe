#pragma once

#include <string>
#include <vector>

#include "pipeline/settings/table.h"

// A setting is *idle* where it has been given a value, and what it is a parameter of is off. Asking
// for that is refused. It may still come about, since switching a correction off keeps its
// parameters for the next time, and a configuration file may list them all.

namespace halfturn {

/// A sentence for each idle setting.
std::vector<std::string> idle_settings(Settings const& settings);

/// Throws `kInvalidArgument`, naming both, where `setting` is idle.
void require_effect(SettingInfo const& setting, Settings const& settings);

/// For a running daemon: the same for each setting that an update changes.
void require_effect_of_changes(Settings const& before, Settings const& after);

}  // namespace halfturn
