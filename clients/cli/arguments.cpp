#include "clients/cli/arguments.h"

#include <fmt/format.h>

#include <cctype>
#include <cmath>
#include <optional>
#include <sstream>

#include "pipeline/core/error.h"
#include "pipeline/core/words.h"

namespace halfturn::cli {
namespace {

template <class T>
std::optional<T> parse(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  std::optional<T> const value = parse_number<T>(text);
  return value && std::isfinite(*value) ? value : std::nullopt;
}

template <class T>
std::optional<std::vector<T>> parse_list(std::vector<std::string> const& words) {
  std::vector<T> values;
  for (auto word : words) {
    for (char& c : word) c = c == ',' ? ' ' : c;
    std::istringstream parts(word);
    for (std::string part; parts >> part;) {
      auto const value = parse<T>(part);
      if (!value) return std::nullopt;
      values.push_back(*value);
    }
  }
  return values;
}

}  // namespace

Arguments::Value const& Arguments::at(std::string_view name) const {
  auto const found = values_.find(name);
  if (found == values_.end() || found->second.words.empty()) {
    fail(ErrorCode::kInvalidArgument, "{} is required", name);
  }
  return found->second;
}

bool Arguments::has(std::string_view name) const {
  auto const found = values_.find(name);
  return found != values_.end() && found->second.given;
}

std::string Arguments::label(std::string_view name) const { return at(name).label; }

std::string const& Arguments::text(std::string_view name) const { return at(name).words.back(); }

std::vector<std::string> Arguments::texts(std::string_view name) const {
  auto const found = values_.find(name);
  return found != values_.end() ? found->second.words : std::vector<std::string>{};
}

void Arguments::refuse(std::string_view name, std::string_view expected) const {
  fail(ErrorCode::kInvalidArgument, "{} must be {}, not '{}'", label(name), expected,
       fmt::join(at(name).words, " "));
}

double Arguments::number(std::string_view name, double least, double most) const {
  auto const value = parse<double>(text(name));
  if (!value) refuse(name, "a number");
  if (*value < least) refuse(name, fmt::format("at least {}", least));
  if (*value > most) refuse(name, fmt::format("at most {}", most));
  return *value;
}

int Arguments::integer(std::string_view name, int least, int most) const {
  return static_cast<int>(large_integer(name, least, most));
}

std::int64_t Arguments::large_integer(std::string_view name, std::int64_t least,
                                      std::int64_t most) const {
  auto const value = parse<std::int64_t>(text(name));
  if (!value) refuse(name, "a whole number");
  if (*value < least) refuse(name, fmt::format("at least {}", least));
  if (*value > most) refuse(name, fmt::format("at most {}", most));
  return *value;
}

std::vector<double> Arguments::numbers(std::string_view name, std::size_t count) const {
  auto const values = parse_list<double>(at(name).words);
  if (!values || values->size() != count) {
    refuse(name, fmt::format("{} numbers separated by commas", count));
  }
  return *values;
}

std::vector<int> Arguments::integers(std::string_view name, std::size_t count) const {
  auto const values = parse_list<int>(at(name).words);
  if (!values || values->size() != count) {
    refuse(name, fmt::format("{} whole numbers separated by commas", count));
  }
  return *values;
}

std::size_t Arguments::bytes(std::string_view name) const {
  std::string size;
  for (unsigned char const c : text(name)) {
    if (c != ' ') size += static_cast<char>(std::toupper(c));
  }
  if (size.ends_with('B')) size.resize(size.size() - (size.ends_with("IB") ? 2 : 1));
  int power = 0;
  if (auto const unit = std::string_view("KMGT").find(size.empty() ? ' ' : size.back());
      unit != std::string_view::npos) {
    power = static_cast<int>(unit) + 1;
    size.pop_back();
  }
  double const value = std::ldexp(parse<double>(size).value_or(0), 10 * power);
  if (value < 1 || value > 0x1p60) refuse(name, "a size such as 512M or 8G");
  return static_cast<std::size_t>(value);
}

}  // namespace halfturn::cli
