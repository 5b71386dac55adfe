#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace halfturn {

using AttributeValue = std::variant<std::string, double, std::int64_t>;

/// Named values that are stored beside an array, in this order.
using Attributes = std::vector<std::pair<std::string, AttributeValue>>;

}  // namespace halfturn
