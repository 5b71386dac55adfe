#include "pipeline/settings/idle.h"

#include "pipeline/core/error.h"

namespace halfturn {
namespace {

bool is_idle(SettingInfo const& setting, Settings const& settings) {
  return setting.need.met != nullptr && !setting.need.met(settings) &&
         setting.get(settings) != setting.get({});
}

std::string complaint(SettingInfo const& setting) {
  return fmt::format("{} has no effect without {}", setting.name, setting.need.what);
}

}  // namespace

std::vector<std::string> idle_settings(Settings const& settings) {
  std::vector<std::string> found;
  for (SettingInfo const& setting : setting_table()) {
    if (is_idle(setting, settings)) found.push_back(complaint(setting));
  }
  return found;
}

void require_effect(SettingInfo const& setting, Settings const& settings) {
  if (is_idle(setting, settings)) fail(ErrorCode::kInvalidArgument, "{}", complaint(setting));
}

void require_effect_of_changes(Settings const& before, Settings const& after) {
  for (SettingInfo const& setting : setting_table()) {
    if (setting.need.comes_first || setting.get(before) == setting.get(after)) continue;
    require_effect(setting, after);
  }
}

}  // namespace halfturn
