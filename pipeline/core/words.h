#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace halfturn {

std::string_view trim(std::string_view text, std::string_view junk = " \t");

std::string lower_case(std::string_view text);

/// Whether one of `words` stands in `text` with no letter on either side.
bool mentions(std::string_view text, std::initializer_list<std::string_view> words);

}  // namespace halfturn
