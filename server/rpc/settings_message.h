#pragma once

// Each row of the settings table is the field of v1::Settings that has its key as its name.

#include <span>
#include <string>

#include "halfturn/v1/settings.pb.h"
#include "pipeline/settings/table.h"

namespace halfturn::server {

v1::Settings to_proto(Settings const& settings);
v1::SettingDescription to_proto(SettingInfo const& setting);

/// Changes the settings that `mask` names ("*": all) to their values in `message`, or to their
/// defaults where it lacks them. An empty mask names the fields that `message` has. Throws
/// `kInvalidArgument`, also for fields that this version does not know.
void apply_update(v1::Settings const& message, std::span<std::string const> mask,
                  Settings& settings);

/// The settings that a daemon reported. Fields that only a later version knows are passed over.
Settings from_proto(v1::Settings const& message);

}  // namespace halfturn::server
