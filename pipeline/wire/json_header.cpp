#include "pipeline/wire/json_header.h"

#include <fmt/core.h>

#include <cmath>
#include <limits>

namespace halfturn {
namespace {

/// Doubles hold every whole number up to this.
constexpr double kLargestExact = 0x1p53;

/// The start of untrusted text, fit for a log line.
std::string excerpt(std::string_view text) {
  constexpr std::size_t kLongest = 60;
  std::string result(text.substr(0, kLongest));
  for (char& c : result) {
    if (c < ' ' || c > '~') c = '?';
  }
  return text.size() > kLongest ? result + "..." : result;
}

bool too_deep(std::string_view text) {
  int depth = 0;
  bool quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    char const c = text[i];
    if (c == '"') {
      quoted = !quoted;
    } else if (quoted) {
      if (c == '\\') ++i;
    } else if (c == '[' || c == '{') {
      if (++depth > kMaxHeaderDepth) return true;
    } else if (c == ']' || c == '}') {
      --depth;
    }
  }
  return false;
}

std::optional<std::int64_t> as_integer(nlohmann::json const& value) {
  if (value.is_number_float()) {
    auto const number = value.get<double>();
    if (std::abs(number) > kLargestExact || number != std::floor(number)) return std::nullopt;
    return static_cast<std::int64_t>(number);
  }
  if (!value.is_number()) return std::nullopt;
  constexpr std::uint64_t kLargest = std::numeric_limits<std::int64_t>::max();
  if (value.is_number_unsigned() && value.get<std::uint64_t>() > kLargest) return std::nullopt;
  return value.get<std::int64_t>();
}

}  // namespace

std::optional<std::uint64_t> as_count(nlohmann::json const& value) {
  if (value.is_number_unsigned()) return value.get<std::uint64_t>();
  auto const integer = as_integer(value);
  if (!integer || *integer < 0) return std::nullopt;
  return static_cast<std::uint64_t>(*integer);
}

JsonHeader::JsonHeader(Part part) {
  std::string_view const text(reinterpret_cast<char const*>(part.data()), part.size());
  if (text.size() > kMaxHeaderBytes) {
    throw BadMessage(DiscardReason::kMalformed,
                     fmt::format("the first part has {} bytes, and a JSON header at most {}",
                                 text.size(), kMaxHeaderBytes));
  }
  if (!too_deep(text)) json_ = nlohmann::json::parse(text, nullptr, false);
  if (!json_.is_object()) {
    throw BadMessage(DiscardReason::kMalformed,
                     fmt::format("the first part is no JSON object of at most {} levels: '{}'",
                                 kMaxHeaderDepth, excerpt(text)));
  }
}

nlohmann::json const* JsonHeader::find(char const* key) const {
  auto const found = json_.find(key);
  return found == json_.end() || found->is_null() ? nullptr : &*found;
}

std::optional<std::string> JsonHeader::text(char const* key) const {
  auto const* value = find(key);
  if (value == nullptr) return std::nullopt;
  if (value->is_array() && value->size() == 1) value = &value->front();
  if (!value->is_string()) refuse(DiscardReason::kMalformed, key, "a string");
  return value->get<std::string>();
}

std::optional<double> JsonHeader::number(char const* key) const {
  auto const* value = find(key);
  if (value == nullptr) return std::nullopt;
  if (!value->is_number()) refuse(DiscardReason::kMalformed, key, "a number");
  return value->get<double>();  // The parser refuses what is not finite.
}

std::optional<std::int64_t> JsonHeader::integer(char const* key) const {
  auto const* value = find(key);
  if (value == nullptr) return std::nullopt;
  auto const result = as_integer(*value);
  if (!result) refuse(DiscardReason::kMalformed, key, "a signed 64-bit whole number");
  return result;
}

std::optional<std::uint64_t> JsonHeader::count(char const* key) const {
  auto const* value = find(key);
  if (value == nullptr) return std::nullopt;
  auto const result = as_count(*value);
  if (!result) refuse(DiscardReason::kMalformed, key, "a whole number from 0 to 2^64 - 1");
  return result;
}

void JsonHeader::refuse(DiscardReason reason, char const* key, std::string_view wanted) const {
  auto const* value = find(key);
  std::string const found = value == nullptr ? "missing" : excerpt(value->dump());
  throw BadMessage(reason, fmt::format("\"{}\" is {}, but must be {}", key, found, wanted));
}

}  // namespace halfturn
