#include "pipeline/settings/attributes.h"

#include "pipeline/settings/table.h"

namespace halfturn {

void add_settings(Settings const& settings, Attributes& attributes, bool live) {
  for (SettingInfo const& setting : setting_table()) {
    if (setting.live_only && !live) continue;
    SettingValue const value = setting.get(settings);
    if (auto const* integer = std::get_if<std::int64_t>(&value)) {
      attributes.emplace_back(setting.key(), *integer);
    } else if (auto const* number = std::get_if<double>(&value)) {
      attributes.emplace_back(setting.key(), *number);
    } else if (!std::holds_alternative<std::monostate>(value)) {
      attributes.emplace_back(setting.key(), setting.print(settings));
    }
  }
}

}  // namespace halfturn
