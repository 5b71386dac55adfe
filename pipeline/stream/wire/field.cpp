#include "pipeline/stream/wire/field.h"

#include <cmath>
#include <limits>
#include <utility>

#include "pipeline/core/words.h"
#include "pipeline/stream/wire/field_document.h"

namespace halfturn {
namespace {

using enum DiscardReason;

/// Doubles hold every whole number up to this.
constexpr double kLargestExact = 0x1p53;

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

/// Where `,"NAME":` next stands in `text`, from `from` on.
std::size_t next_attribute(std::string_view text, std::size_t from) {
  for (auto at = text.find(",\"", from); at != std::string_view::npos;
       at = text.find(",\"", at + 1)) {
    std::size_t const end = text.find('"', at + 2);
    if (end != std::string_view::npos && end > at + 2 && text.substr(end).starts_with("\":"))
      return at;
  }
  return text.size();
}

/// Null for nan and inf. An attribute of 8 bits comes as that very byte.
nlohmann::json attribute_value(std::string_view text) {
  if (text.size() > 1 && text.front() == '"' && text.back() == '"')
    return text.substr(1, text.size() - 2);
  auto const number = parse_number<double>(text);
  if (number && std::isfinite(*number)) return *number;
  if (text.size() == 1) return static_cast<unsigned char>(text.front());
  return nullptr;
}

/// areaDetector's plugin ends its header with the attributes as C++ prints them, which need not be
/// JSON: nothing in a text is escaped. Gives no object for any other header.
nlohmann::json parse_with_raw_attributes(std::string_view text) {
  constexpr std::string_view kOpening = "\"ndattr\":{";
  std::size_t const opening = text.find(kOpening);
  if (opening == std::string_view::npos || !text.ends_with("}}")) return nullptr;
  std::size_t const start = opening + kOpening.size();
  std::string const rest = std::string(text.substr(0, start)) + "}}";
  if (too_deep(rest)) return nullptr;
  nlohmann::json header = nlohmann::json::parse(rest, nullptr, false);
  if (!header.is_object()) return nullptr;
  text = text.substr(start, text.size() - start - 2);
  for (std::size_t at = 0; at < text.size();) {
    std::size_t const colon = text.find("\":", at + 1);
    if (text[at] != '"' || colon == std::string_view::npos) return nullptr;
    std::size_t const end = next_attribute(text, colon + 3);
    header["ndattr"][std::string(text.substr(at + 1, colon - at - 1))] =
        attribute_value(text.substr(colon + 2, end - colon - 2));
    at = end + 1;
  }
  return header;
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

Field::Field(std::shared_ptr<Document const> document, nlohmann::json const* value,
             std::string name)
    : document_(std::move(document)),
      value_(value == nullptr || value->is_null() ? nullptr : value),
      name_(std::move(name)) {}

Field Field::if_json(Part part, std::string name) {
  std::string_view const text = as_text(part);
  auto const document = std::make_shared<Document>();
  if (text.size() <= kMaxHeaderBytes && !too_deep(text)) {
    document->root = nlohmann::json::parse(text, nullptr, false);
  }
  if (text.size() <= kMaxHeaderBytes && !document->root.is_object()) {
    document->root = parse_with_raw_attributes(text);
  }
  return {document, document->root.is_object() ? &document->root : nullptr, std::move(name)};
}

Field Field::from_json(Part part, std::string_view what) {
  if (part.size() > kMaxHeaderBytes) {
    reject(kMalformed, "{} has {} bytes, and a JSON header at most {}", what, part.size(),
           kMaxHeaderBytes);
  }
  Field field = if_json(part, "");
  if (!field) {
    reject(kMalformed, "{} is no JSON object of at most {} levels: '{}'", what, kMaxHeaderDepth,
           excerpt(as_text(part)));
  }
  return field;
}

Field Field::as_object() const {
  if (is_text()) return if_json(as_part(value_->get_ref<std::string const&>()), name_);
  return {document_, value_ != nullptr && value_->is_object() ? value_ : nullptr, name_};
}

bool Field::is_array() const { return value_ != nullptr && value_->is_array(); }
bool Field::is_number() const { return value_ != nullptr && value_->is_number(); }
bool Field::is_text() const { return value_ != nullptr && value_->is_string(); }

Field Field::operator[](std::string_view key) const {
  std::string name(key);
  nlohmann::json const* member = nullptr;
  if (value_ != nullptr) {
    if (auto const found = value_->find(name); found != value_->end()) member = &*found;
  }
  return {document_, member, name_.empty() ? name : name_ + "." + name};
}

Field Field::at(std::size_t index) const {
  return {document_, index < size() ? &(*value_)[index] : nullptr, name_};
}

std::size_t Field::size() const { return is_array() ? value_->size() : 0; }

std::vector<std::string> Field::keys() const {
  std::vector<std::string> keys;
  if (value_ == nullptr || !value_->is_object()) return keys;
  for (auto member = value_->begin(); member != value_->end(); ++member) {
    keys.push_back(member.key());
  }
  return keys;
}

std::optional<std::string> Field::text() const {
  if (value_ == nullptr) return std::nullopt;
  nlohmann::json const& value = size() == 1 ? value_->front() : *value_;
  if (!value.is_string()) refuse(kMalformed, "a string");
  return value.get<std::string>();
}

std::optional<double> Field::if_number() const {
  return is_number() ? std::optional(value_->get<double>()) : std::nullopt;
}

std::optional<double> Field::number() const {
  if (value_ != nullptr && !is_number()) refuse(kMalformed, "a number");
  return if_number();  // Neither parser yields what is not finite.
}

std::optional<std::int64_t> Field::integer() const {
  if (value_ == nullptr) return std::nullopt;
  auto const result = as_integer(*value_);
  if (!result) refuse(kMalformed, "a signed 64-bit whole number");
  return result;
}

std::optional<std::uint64_t> Field::if_count() const {
  if (value_ == nullptr) return std::nullopt;
  if (value_->is_number_unsigned()) return value_->get<std::uint64_t>();
  auto const integer = as_integer(*value_);
  if (!integer || *integer < 0) return std::nullopt;
  return static_cast<std::uint64_t>(*integer);
}

std::optional<std::uint64_t> Field::count() const {
  auto const result = if_count();
  if (value_ != nullptr && !result) refuse(kMalformed, "a whole number from 0 to 2^64 - 1");
  return result;
}

std::optional<bool> Field::if_flag() const {
  if (value_ != nullptr && value_->is_boolean()) return value_->get<bool>();
  if (is_number()) return value_->get<double>() != 0;
  return std::nullopt;
}

std::optional<Part> Field::bytes() const {
  if (value_ == nullptr || !value_->is_binary()) return std::nullopt;
  return document_->byte_strings.at(value_->get_binary().subtype());
}

void Field::refuse(DiscardReason reason, std::string_view wanted) const {
  std::string const found =
      value_ == nullptr
          ? "missing"
          : excerpt(value_->dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
  reject(reason, "\"{}\" is {}, but must be {}", excerpt(name_), found, wanted);
}

}  // namespace halfturn
