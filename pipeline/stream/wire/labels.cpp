#include "pipeline/stream/wire/labels.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>

#include "pipeline/core/words.h"

namespace halfturn {
namespace {

using enum DiscardReason;

/// The settings that a start may state, as their names and their keys.
constexpr std::array<std::array<std::string_view, 2>, 3> kStatedSettings{
    {{"pixel-size", "pixel_size"},
     {"energy", "energy"},
     {"propagation-distance", "propagation_distance"}}};

Field follow(Field const& object, std::string_view path) {
  Field whole = object[path];
  std::size_t const dot = path.find('.');
  if (whole || dot == std::string_view::npos) return whole;
  return follow(object[path.substr(0, dot)], path.substr(dot + 1));
}

Field find_named(Field const& object, std::string_view name) {
  for (Field const& home : {object, object["ndattr"], object["image_attributes"]}) {
    Field found = follow(home, name);
    // That is how areaDetector sends an attribute that has no value.
    if (found && !(found.is_text() && found.text() == "Undefined")) return found;
  }
  return {};
}

FrameType read_numbered_type(Field const& field) {
  std::uint64_t const index = field.if_count().value_or(kNumberedTypes.size());
  if (index >= kNumberedTypes.size()) field.refuse(kMalformed, "0 (dark), 1 (flat) or 2");
  return kNumberedTypes[index];
}

bool contains(std::string_view word, std::string_view part) {
  return word.find(part) != std::string_view::npos;
}

/// Knows tomoscan's FrameType and HDF5Location, and areaDetector's FrameType.
std::optional<FrameType> type_named(Field const& text) {
  std::string const word = lower_case(*text.text());
  auto const has = [&](std::string_view part) { return contains(word, part); };
  if (has("dark") || word == "background") return FrameType::kDark;
  if (has("flat") || has("white")) return FrameType::kFlat;
  if (has("proj") || word == "normal" || word.ends_with("data")) return FrameType::kProjection;
  return std::nullopt;
}

FrameType read_site_type(Field const& field) {
  if (!field.is_text()) return read_numbered_type(field);
  auto const type = type_named(field);
  if (!type) field.refuse(kMalformed, "a word for a dark, a flat or a projection");
  return *type;
}

std::optional<FrameType> read_type(Field const& object, std::string const& name) {
  if (!name.empty()) {
    Field const field = find_named(object, name);
    return field ? std::optional(read_site_type(field)) : std::nullopt;
  }
  if (Field const field = object["frame_type"]) {
    auto const* found = std::ranges::find(kFrameTypeNames, *field.text());
    if (found == kFrameTypeNames.end()) field.refuse(kMalformed, "projection, flat or dark");
    return static_cast<FrameType>(found - kFrameTypeNames.begin());
  }
  // GigaFRoST's label. In spite of its name, it does not count scans.
  Field const index = object["image_attributes"]["scan_index"];
  return index ? std::optional(read_numbered_type(index)) : std::nullopt;
}

ViewVectors read_vectors(Field const& field) {
  ViewVectors vectors;
  for (std::size_t i = 0; i < vectors.numbers.size(); ++i) {
    auto const number = field.at(i).if_number();
    if (!number || field.size() != vectors.numbers.size()) field.refuse(kMalformed, "12 numbers");
    vectors.numbers[i] = *number;
  }
  return vectors;
}

}  // namespace

LabelFields guess_label_fields(Part header) {
  Field const attributes = Field::if_json(header, "")["ndattr"];
  LabelFields fields;
  for (std::string const& key : attributes.keys()) {
    Field const value = attributes[key];
    std::string const name = lower_case(key);
    bool const is_type = value.is_text() ? type_named(value).has_value()
                                         : contains(name, "frametype") && value.if_count() <= 2U;
    if (is_type && (fields.type.empty() || contains(name, "type"))) fields.type = excerpt(key);
    if (value.is_number() && (contains(name, "angle") || contains(name, "theta"))) {
      fields.angle = excerpt(key);
    }
  }
  return fields;
}

int type_number(std::optional<FrameType> type) {
  return static_cast<int>(std::ranges::find(kNumberedTypes, type.value_or(FrameType::kProjection)) -
                          kNumberedTypes.begin());
}

void read_labels(Field const& object, LabelFields const& fields, FrameHeader& header) {
  if (auto const type = read_type(object, fields.type)) header.type = type;
  if (Field const angle =
          fields.angle.empty() ? object["angle"] : find_named(object, fields.angle)) {
    header.angle_deg = angle.number();
    if (std::abs(*header.angle_deg) > kLargestAngleDeg) {
      angle.refuse(kMalformed, "within 1e12 degrees of 0");
    }
  }
  if (Field const vectors = object["vectors"]) header.vectors = read_vectors(vectors);
  if (Field const height = object["height"]) header.height = height.number();
}

void require_named_type(LabelFields const& fields, FrameHeader const& header) {
  if (fields.type.empty() || header.type) return;
  reject(kMalformed, "frame {} lacks \"{}\", which was named as its type", header.number,
         excerpt(fields.type));
}

std::string label_members(FrameHeader const& header) {
  std::string text;
  if (header.type) text += fmt::format(R"(,"frame_type":"{}")", name_of(*header.type));
  // Doubles are printed so that they read back exactly.
  if (header.angle_deg) text += fmt::format(R"(,"angle":{})", *header.angle_deg);
  if (header.height) text += fmt::format(R"(,"height":{})", *header.height);
  if (header.vectors) {
    text += fmt::format(R"(,"vectors":[{}])", fmt::join(header.vectors->numbers, ","));
  }
  return text;
}

void read_settings(Field const& object, ScanStart& start) {
  for (auto const& [name, key] : kStatedSettings)
    state_setting(start, name, object[key].if_number());
}

std::string setting_members(ScanStart const& start) {
  std::string text;
  for (auto const& [name, key] : kStatedSettings) {
    if (double const value = stated_setting(start, name); value > 0) {
      text += fmt::format(R"(,"{}":{})", key, value);
    }
  }
  return text;
}

void state_setting(ScanStart& start, std::string_view name, std::optional<double> value,
                   double scale) {
  if (value.value_or(0) <= 0) return;
  std::erase_if(start.settings, [&](auto const& setting) { return setting.first == name; });
  // Most have been a float on their way, whose further digits are noise.
  start.settings.emplace_back(name, fmt::format("{:.7g}", *value * scale));
}

double stated_setting(ScanStart const& start, std::string_view name) {
  double value = 0;
  for (auto const& [stated, text] : start.settings) {
    if (stated == name) value = leading_number<double>(text).value_or(value);
  }
  return value;
}

WireType read_wire_type(Field const& field) {
  auto const* found = std::ranges::find(kWireTypeNames, field.text().value_or("uint16"));
  if (found == kWireTypeNames.end()) {
    field.refuse(kUnsupported, "an integer or float type, such as uint16, or mono12p");
  }
  return static_cast<WireType>(found - kWireTypeNames.begin());
}

}  // namespace halfturn
