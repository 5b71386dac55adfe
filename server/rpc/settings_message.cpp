#include "server/rpc/settings_message.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/unknown_field_set.h>

#include <array>
#include <set>

#include "pipeline/core/error.h"

namespace halfturn::server {
namespace {

using Field = google::protobuf::FieldDescriptor;

/// In the order of `SettingType`.
constexpr std::array kSettingTypes{v1::SETTING_TYPE_BOOL, v1::SETTING_TYPE_INTEGER,
                                   v1::SETTING_TYPE_NUMBER, v1::SETTING_TYPE_CHOICE,
                                   v1::SETTING_TYPE_TEXT};

Field const* field_of(SettingInfo const& setting) {
  auto const* field = v1::Settings::descriptor()->FindFieldByName(setting.key());
  if (field == nullptr) throw std::logic_error("the API lacks the setting " + setting.key());
  return field;
}

SettingValue value_of(v1::Settings const& message, SettingInfo const& setting) {
  auto const& reflection = *v1::Settings::GetReflection();
  auto const* field = field_of(setting);
  if (!reflection.HasField(message, field)) return {};
  switch (setting.type) {
    case SettingType::kBool:
      return reflection.GetBool(message, field);
    case SettingType::kInteger:
      return std::int64_t{reflection.GetInt32(message, field)};
    case SettingType::kNumber:
      return reflection.GetDouble(message, field);
    default:
      return reflection.GetString(message, field);
  }
}

}  // namespace

v1::Settings to_proto(Settings const& settings) {
  auto const& reflection = *v1::Settings::GetReflection();
  v1::Settings message;
  for (auto const& setting : setting_table()) {
    auto const* field = field_of(setting);
    auto const value = setting.get(settings);
    if (auto const* flag = std::get_if<bool>(&value)) {
      reflection.SetBool(&message, field, *flag);
    } else if (auto const* integer = std::get_if<std::int64_t>(&value)) {
      reflection.SetInt32(&message, field, static_cast<std::int32_t>(*integer));
    } else if (auto const* number = std::get_if<double>(&value)) {
      reflection.SetDouble(&message, field, *number);
    } else if (auto const* choice = std::get_if<std::string>(&value)) {
      reflection.SetString(&message, field, *choice);
    }
  }
  return message;
}

v1::SettingDescription to_proto(SettingInfo const& setting) {
  v1::SettingDescription message;
  message.set_name(setting.key());
  message.set_type(kSettingTypes.at(static_cast<std::size_t>(setting.type)));
  message.set_unit(std::string(setting.unit));
  message.set_help(std::string(setting.help));
  for (auto const choice : setting.choices) message.add_choices(std::string(choice));
  if (!std::holds_alternative<std::monostate>(setting.get({}))) {
    message.set_default_value(setting.print({}));
  }
  return message;
}

void apply_update(v1::Settings const& message, std::span<std::string const> mask,
                  Settings& settings) {
  auto const& unknown = v1::Settings::GetReflection()->GetUnknownFields(message);
  if (!unknown.empty()) {
    fail(ErrorCode::kInvalidArgument, "settings has field {}, which this daemon does not know",
         unknown.field(0).number());
  }
  if (mask.size() == 1 && mask.front() == "*") {
    settings = from_proto(message);
    return;
  }
  std::set<SettingInfo const*> named;  // In the table's order, whatever the mask's.
  for (auto const& path : mask) named.insert(&find_setting(path));
  for (auto const* setting : named) setting->set(settings, value_of(message, *setting));
  if (!mask.empty()) return;
  for (auto const& setting : setting_table()) {
    auto const value = value_of(message, setting);
    if (!std::holds_alternative<std::monostate>(value)) setting.set(settings, value);
  }
}

Settings from_proto(v1::Settings const& message) {
  Settings settings;
  for (auto const& setting : setting_table()) setting.set(settings, value_of(message, setting));
  return settings;
}

}  // namespace halfturn::server
