#pragma once

#include <array>
#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

// Tables of angles and of geometry, as people and spreadsheets save them: docs/files.md lists the
// forms. Each function gives at least one row of finite numbers, or throws `kInvalidArgument`,
// naming the file, the line and the value. Show `notes` to the user: every guess is added to it.

namespace halfturn {

inline constexpr std::size_t kMaxTableBytes = std::size_t{64} << 20;

/// In degrees, in the order of the lines. `unit` is "degrees" or "radians" where the user has said
/// so; else the table's heading or the span of its values decides.
std::vector<double> read_angle_table(std::filesystem::path const& path,
                                     std::vector<std::string>& notes, std::string const& unit = "");

/// Twelve numbers a view, as they stand.
std::vector<std::array<double, 12>> read_vector_table(std::filesystem::path const& path,
                                                      std::vector<std::string>& notes);

// The same from text as `decode_text` gives it. Messages call it `name`.

std::vector<double> parse_angle_table(std::string_view text, std::string const& name,
                                      std::vector<std::string>& notes, std::string unit = "");
std::vector<std::array<double, 12>> parse_vector_table(std::string_view text,
                                                       std::string const& name,
                                                       std::vector<std::string>& notes);

}  // namespace halfturn
