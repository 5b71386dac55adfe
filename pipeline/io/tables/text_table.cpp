#include "pipeline/io/tables/text_table.h"

#include <algorithm>
#include <cmath>

#include "pipeline/core/error.h"
#include "pipeline/core/words.h"
#include "pipeline/io/tables/angle_log.h"
#include "pipeline/io/tables/angle_unit.h"
#include "pipeline/io/tables/npy_file.h"
#include "pipeline/io/tables/number_table.h"
#include "pipeline/io/tables/text_file.h"

namespace halfturn {
namespace {

using Column = NumberTable::Column;

/// Empty where `text` names neither unit, or both.
std::string unit_in(std::string_view text) {
  bool const degrees = mentions(text, {"deg", "degs", "degree", "degrees"});
  if (degrees == mentions(text, {"rad", "rads", "radian", "radians"})) return "";
  return degrees ? "degrees" : "radians";
}

bool is_headed_angle(Column const& column) {
  return names_angle(column.heading) || (!unit_in(column.heading).empty() &&
                                         !mentions(column.heading, {"temp", "temperature", "c"}));
}

/// A column that is the only one of numbers, or the only one beside an index, may yet be something
/// else.
void require_angles(Column const& column, std::string const& name) {
  std::string const& heading = column.heading;
  bool const counter = column.counts() && column.values.size() > 1 &&
                       (column.before_unread || names_counter(heading) ||
                        mentions(heading, {"frame", "image", "view", "proj", "projection"}));
  bool const other = heading.size() < 24 && mentions(heading, {"time", "timestamp", "monitor",
                                                               "counts", "exposure", "current"});
  if (is_headed_angle(column) || (!counter && !other)) return;
  fail(ErrorCode::kInvalidArgument,
       "{} seems to have no column of angles, as {}: write them as plain numbers in a column "
       "headed 'angle'",
       name,
       counter ? "its numbers only count its rows"
               : fmt::format("its numbers are headed '{}'", heading));
}

Column angle_column(NumberTable const& table, std::string const& name,
                    std::vector<std::string>& notes) {
  std::vector<Column> const& columns = table.columns;
  if (columns.size() == 1) {
    require_angles(columns.front(), name);
    return columns.front();
  }
  if (std::ranges::count_if(columns, is_headed_angle) == 1) {
    Column const& headed = *std::ranges::find_if(columns, is_headed_angle);
    notes.push_back(fmt::format("{}: reading the column headed '{:.40}'", name, headed.heading));
    return headed;
  }
  if (columns.front().values.size() == 1) {
    Column row;
    for (Column const& column : columns) row.values.push_back(column.values.front());
    return row;
  }
  if (columns.size() != 2 || !columns.front().counts()) {
    fail(ErrorCode::kInvalidArgument,
         "{} has {} columns of numbers, so which holds the angles is unknown: head that one "
         "'angle', or keep it alone",
         name, columns.size());
  }
  notes.push_back(
      fmt::format("{}: the first column is taken as an index, and the second as angles", name));
  require_angles(columns.back(), name);
  return columns.back();
}

std::vector<double> finite(std::vector<double> angles, std::string const& name) {
  if (!std::ranges::all_of(angles, [](double angle) { return std::isfinite(angle); })) {
    fail(ErrorCode::kInvalidArgument, "{} holds an angle that is not finite in degrees", name);
  }
  return angles;
}

/// Columns count by their place. Headings that end in x, y or z can show that they were moved.
void require_usual_order(std::vector<Column> const& columns, std::string const& name) {
  std::string ends;
  for (Column const& column : columns) ends += column.heading.empty() ? ' ' : column.heading.back();
  if (ends.find_first_not_of("xyz") != std::string::npos || ends == "xyzxyzxyzxyz") return;
  fail(ErrorCode::kInvalidArgument,
       "{} has headings that end in {}, but each of its four vectors must be in the order x, y, z",
       name, ends);
}

}  // namespace

std::vector<double> parse_angle_table(std::string_view text, std::string const& name,
                                      std::vector<std::string>& notes, std::string unit) {
  std::optional<Column> const logged = logged_angles(text, name);
  NumberTable const table = logged ? NumberTable{} : parse_table_for_angles(text, name, notes);
  Column column = logged ? *logged : angle_column(table, name, notes);
  if (unit.empty()) unit = unit_in(column.heading);
  if (unit.empty()) unit = unit_in(table.preamble);
  if (unit.empty() && text.find("\u00b0") != std::string::npos) unit = "degrees";
  return finite(angles_in_degrees(std::move(column.values), unit, name, notes), name);
}

std::vector<std::array<double, 12>> parse_vector_table(std::string_view text,
                                                       std::string const& name,
                                                       std::vector<std::string>& notes) {
  std::vector<Column> columns = parse_number_table(text, name, notes).columns;
  std::vector<std::array<double, 12>> views(columns.front().values.size());
  if (columns.size() == 13 && columns.front().counts()) {
    notes.push_back(fmt::format("{}: the first of its 13 columns is taken as an index", name));
    columns.erase(columns.begin());
  }
  if (columns.size() != 12) {
    fail(ErrorCode::kInvalidArgument, "{} has {} numbers a line, but a view needs 12{}", name,
         columns.size(), views.size() == 12 ? ": it has 12 lines, so transpose it" : "");
  }
  require_usual_order(columns, name);
  for (std::size_t view = 0; view < views.size(); ++view) {
    for (std::size_t i = 0; i < columns.size(); ++i) views[view][i] = columns[i].values[view];
  }
  return views;
}

std::vector<double> read_angle_table(std::filesystem::path const& path,
                                     std::vector<std::string>& notes, std::string const& unit) {
  if (is_npy(path))
    return finite(angles_in_degrees(read_npy_numbers(path), unit, path, notes), path);
  return parse_angle_table(read_text_file(path, kMaxTableBytes, "table"), path, notes, unit);
}

std::vector<std::array<double, 12>> read_vector_table(std::filesystem::path const& path,
                                                      std::vector<std::string>& notes) {
  return parse_vector_table(read_text_file(path, kMaxTableBytes, "table"), path, notes);
}

}  // namespace halfturn
