#pragma once

// The keys that we add to others' headers, and a site's own in their place.

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "pipeline/stream/wire/codec.h"
#include "pipeline/stream/wire/field.h"

namespace halfturn {

/// Every protocol that numbers the types has this order.
inline constexpr std::array kNumberedTypes{FrameType::kDark, FrameType::kFlat,
                                           FrameType::kProjection};

int type_number(std::optional<FrameType> type);

/// Sets what `object` states of a frame's type, angle and pose, and leaves the rest.
void read_labels(Field const& object, LabelFields const& fields, FrameHeader& header);

/// Throws where a field is named for the type, and `header` has got none.
void require_named_type(LabelFields const& fields, FrameHeader const& header);

/// Those labels as JSON members, each after a comma.
std::string label_members(FrameHeader const& header);

/// Adds the settings that `object` states, under keys such as `pixel_size`.
void read_settings(Field const& object, ScanStart& start);
std::string setting_members(ScanStart const& start);

/// Adds or replaces a setting, if it is above 0: senders leave at 0 what nobody has entered.
void state_setting(ScanStart& start, std::string_view name, std::optional<double> value,
                   double scale = 1);

/// 0 where the setting is not stated.
double stated_setting(ScanStart const& start, std::string_view name);

/// The value of `type`, or uint16 where there is none.
WireType read_wire_type(Field const& field);

}  // namespace halfturn
