#pragma once

#include <charconv>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

namespace halfturn {

std::string_view trim(std::string_view text, std::string_view junk = " \t");

std::string lower_case(std::string_view text);

/// Whether one of `words` stands in `text` with no letter on either side.
bool mentions(std::string_view text, std::initializer_list<std::string_view> words);

/// The number that `text` begins with, if a `T` can hold it.
template <class T>
std::optional<T> leading_number(std::string_view text) {
  T value{};
  if (std::from_chars(text.begin(), text.end(), value).ec != std::errc()) return std::nullopt;
  return value;
}

/// The same where nothing may follow the number.
template <class T>
std::optional<T> parse_number(std::string_view text) {
  T value{};
  auto const [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

}  // namespace halfturn
