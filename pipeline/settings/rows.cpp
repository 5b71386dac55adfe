#include "pipeline/settings/rows.h"

#include <fmt/format.h>

#include <cmath>
#include <sstream>

#include "pipeline/core/error.h"
#include "pipeline/core/suggest.h"
#include "pipeline/core/words.h"

namespace halfturn {
namespace {

std::string to_text(SettingValue const& value) {
  return std::visit(
      []<class T>(T const& held) -> std::string {
        if constexpr (std::is_same_v<T, std::monostate>) {
          return "default";
        } else {
          return fmt::format("{}", held);
        }
      },
      value);
}

[[noreturn]] void refuse(std::string_view name, std::string_view takes, SettingValue const& value,
                         std::string_view hint = {}) {
  fail(ErrorCode::kInvalidArgument, "{} takes {}, not '{:.80}'{}", name, takes, to_text(value),
       hint);
}

std::optional<double> read_number(SettingValue const& value) {
  if (auto const* number = std::get_if<double>(&value)) return *number;
  if (auto const* integer = std::get_if<std::int64_t>(&value)) return static_cast<double>(*integer);
  auto const* text = std::get_if<std::string>(&value);
  if (text == nullptr) return std::nullopt;
  return parse_number<double>(text->substr(text->starts_with('+') ? 1 : 0));
}

bool within(std::optional<double> number, rows::Limits limits) {
  return number && *number >= limits.least && *number <= limits.most;
}

}  // namespace

std::string SettingInfo::key() const {
  std::string key(name);
  std::replace(key.begin(), key.end(), '-', '_');
  return key;
}

std::string SettingInfo::print(Settings const& settings) const { return to_text(get(settings)); }

namespace rows {

bool asks_for_default(SettingValue const& value) { return to_text(value) == "default"; }

std::vector<double> to_numbers(std::string text) {
  std::ranges::replace_if(text, [](char c) { return c == '[' || c == ']' || c == ','; }, ' ');
  std::istringstream words(text);
  std::vector<double> numbers;
  for (std::string word; words >> word;) numbers.push_back(read_number(word).value_or(NAN));
  return numbers;
}

SettingInfo numbers_step(Text const& text, std::size_t most,
                         std::function<StepSpec(std::string, std::span<double const>)> make) {
  std::string const prefix = fmt::format("{} ", text.name);
  auto const is_own = [prefix](StepSpec const& step) { return step.name.starts_with(prefix); };
  SettingInfo row{text.name, SettingType::kText, text.unit, text.help};
  row.get = [=](Settings const& from) {
    auto const step = std::ranges::find_if(from.steps, is_own);
    return SettingValue(step == from.steps.end() ? "none" : step->name.substr(prefix.size()));
  };
  row.set = [=, make = std::move(make)](Settings& to, SettingValue const& value) {
    std::string const given = to_text(value);
    std::vector<double> numbers;
    if (given != "none" && given != "default") {
      numbers = to_numbers(given);
      auto const usable = [](double number) { return std::abs(number) <= 1e6; };
      if (numbers.size() > most || !std::ranges::all_of(numbers, usable) ||
          std::ranges::count(numbers, 0) == std::ssize(numbers)) {
        refuse(text.name, fmt::format("none, or up to {} numbers that are not all 0", most), value);
      }
    }
    std::erase_if(to.steps, is_own);
    if (numbers.empty()) return;
    to.steps.push_back(make(fmt::format("{}{}", prefix, fmt::join(numbers, ",")), numbers));
    std::ranges::sort(to.steps, {}, &StepSpec::name);
  };
  return row;
}

bool to_bool(std::string_view name, SettingValue const& value) {
  std::string const text = to_text(value);
  if (text == "true" || text == "True" || text == "on" || text == "yes" || text == "1") return true;
  if (text == "false" || text == "False" || text == "off" || text == "no" || text == "0") {
    return false;
  }
  refuse(name, "true or false", value);
}

double to_number(std::string_view name, SettingValue const& value, Limits limits) {
  auto const number = read_number(value);
  if (!within(number, limits)) {
    refuse(name, fmt::format("a number from {} to {}", limits.least, limits.most), value);
  }
  return *number;
}

std::int64_t to_integer(std::string_view name, SettingValue const& value, Limits limits) {
  auto const number = read_number(value);
  if (!within(number, limits) || std::floor(*number) != *number) {
    refuse(name, fmt::format("a whole number from {} to {}", limits.least, limits.most), value);
  }
  return static_cast<std::int64_t>(*number);
}

std::size_t to_choice(std::string_view name, SettingValue const& value,
                      std::span<std::string_view const> choices) {
  std::string const text = to_text(value);
  auto const found = std::find(choices.begin(), choices.end(), text);
  if (found == choices.end()) {
    refuse(name, fmt::format("one of {}", fmt::join(choices, ", ")), value,
           suggest(text, std::vector<std::string>(choices.begin(), choices.end())));
  }
  return static_cast<std::size_t>(found - choices.begin());
}

}  // namespace rows
}  // namespace halfturn
