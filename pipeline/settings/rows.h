#pragma once

// How a member of `Settings` becomes a row of the table. Only the table includes this.

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>

#include "pipeline/settings/table.h"
#include "pipeline/steps/pixel_step.h"

namespace halfturn::rows {

struct Text {
  std::string_view name;
  std::string_view unit;
  std::string_view help;
};

/// Both ends are allowed.
struct Limits {
  double least = 0;
  double most = 0;
};

// These read a value of any fitting form, or throw `kInvalidArgument`.
bool to_bool(std::string_view name, SettingValue const& value);
double to_number(std::string_view name, SettingValue const& value, Limits limits);
std::int64_t to_integer(std::string_view name, SettingValue const& value, Limits limits);
std::size_t to_choice(std::string_view name, SettingValue const& value,
                      std::span<std::string_view const> choices);

/// A list with commas, spaces or brackets. What is no number gives NaN.
std::vector<double> to_numbers(std::string text);

bool asks_for_default(SettingValue const& value);

/// `Member` is `T` or `std::optional<T>`; `encode` and `decode` convert a `T`.
template <class Member, class Decode, class Encode = std::identity>
SettingInfo make(Text const& text, SettingType type, Member Settings::* member, Decode decode,
                 Encode encode = {}) {
  SettingInfo row{text.name, type, text.unit, text.help};
  row.get = [=](Settings const& settings) {
    std::optional const value = settings.*member;
    return value ? SettingValue(encode(*value)) : SettingValue();
  };
  row.set = [=](Settings& settings, SettingValue const& value) {
    settings.*member = asks_for_default(value) ? Settings{}.*member : Member(decode(value));
  };
  return row;
}

inline SettingInfo flag(bool Settings::* member, Text const& text) {
  return make(text, SettingType::kBool, member,
              [=](SettingValue const& value) { return to_bool(text.name, value); });
}

template <class Member>
SettingInfo integer(Member Settings::* member, Limits limits, Text const& text) {
  return make(text, SettingType::kInteger, member, [=](SettingValue const& value) {
    return static_cast<int>(to_integer(text.name, value, limits));
  });
}

template <class Member>
SettingInfo number(Member Settings::* member, Limits limits, Text const& text) {
  return make(text, SettingType::kNumber, member,
              [=](SettingValue const& value) { return to_number(text.name, value, limits); });
}

/// `names[i]` stands for the enumerator `first + i`.
template <class Member, class Enum>
SettingInfo choice(Member Settings::* member, Enum first, std::span<std::string_view const> names,
                   Text const& text) {
  auto const offset = static_cast<std::size_t>(first);
  SettingInfo row = make(
      text, SettingType::kChoice, member,
      [=](SettingValue const& value) {
        return static_cast<Enum>(offset + to_choice(text.name, value, names));
      },
      [=](Enum value) {
        std::size_t const index = static_cast<std::size_t>(value) - offset;
        return index < names.size() ? std::string(names[index]) : std::to_string(index + offset);
      });
  row.choices.assign(names.begin(), names.end());
  return row;
}

/// A setting with a notation of its own, which `print` writes and `read` takes or refuses.
template <class Member, class Print, class Read>
SettingInfo notation(Member Settings::* member, Print print, Read read, Text const& text) {
  SettingInfo row{text.name, SettingType::kText, text.unit, text.help};
  row.get = [=](Settings const& settings) { return SettingValue(print(settings.*member)); };
  row.set = [=](Settings& settings, SettingValue const& value) {
    auto const* given = std::get_if<std::string>(&value);
    settings.*member =
        asks_for_default(value) ? Settings{}.*member : read(given != nullptr ? *given : "a number");
  };
  return row;
}

/// Up to `most` numbers, or "none". `make` is given them, and the name for its step.
SettingInfo numbers_step(Text const& text, std::size_t most,
                         std::function<StepSpec(std::string, std::span<double const>)> make);

/// A correction that is a function of a pixel, whose member `numbers` the user gives.
template <class Function>
SettingInfo step(StepPlace place, int reach_rows, Text const& text) {
  return numbers_step(text, Function{}.numbers.size(),
                      [=](std::string name, std::span<double const> numbers) {
                        Function function{};
                        std::ranges::copy(numbers, function.numbers.begin());
                        return pixel_step(std::move(name), place, reach_rows, function);
                      });
}

inline SettingInfo only_with(SettingNeed const& need, SettingInfo row) {
  row.need = need;
  return row;
}

inline SettingInfo live_only(SettingInfo row) {
  row.live_only = true;
  return row;
}

}  // namespace halfturn::rows
