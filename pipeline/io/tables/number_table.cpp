#include "pipeline/io/tables/number_table.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <map>
#include <optional>
#include <span>

#include "pipeline/core/error.h"
#include "pipeline/core/words.h"

namespace halfturn {
namespace {

constexpr auto kNowhere = std::string_view::npos;

struct Line {
  int number = 0;
  std::string_view text;
  std::vector<std::string_view> cells;
  std::string shape;  ///< For each cell: 'n' for a number, and else 't'.
};

/// With the signs and spaces of word processors as plain ones. A lone list in brackets, which
/// Python prints over many lines, gets a line for each of its numbers.
std::string plain(std::string_view text) {
  constexpr std::array<std::pair<std::string_view, char>, 5> kSigns{
      {{"\u2212", '-'}, {"\u2013", '-'}, {"\u00a0", ' '}, {"\u00b0", ' '}, {"\x1a", ' '}}};
  bool const list = trim(text, " \t\n").starts_with('[') && std::ranges::count(text, '[') == 1 &&
                    trim(text, " \t\n").ends_with(']');
  std::string result;
  while (!text.empty()) {
    auto const* const sign =
        std::ranges::find_if(kSigns, [&](auto const& one) { return text.starts_with(one.first); });
    char const next = sign == kSigns.end() ? text.front() : sign->second;
    result += list && (next == ',' || next == ' ') ? '\n' : next;
    text.remove_prefix(sign == kSigns.end() ? 1 : sign->first.size());
  }
  return result;
}

/// A comma that is still in a cell is a decimal one.
std::optional<double> to_number(std::string_view cell) {
  cell = trim(cell, " \"'[]:");
  if (cell.starts_with('+')) cell.remove_prefix(1);
  if (cell.empty() || cell.size() > 400) return std::nullopt;
  std::string text(cell);
  std::ranges::replace(text, ',', '.');
  std::ranges::replace(text, 'D', 'e');  // Fortran's exponent.
  auto const value = parse_number<double>(text);
  return value && std::isfinite(*value) ? value : std::nullopt;
}

/// The pieces between separators that are not in quotes.
std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  bool quoted = false;
  std::size_t start = 0;
  for (std::size_t i = 0; i <= text.size() && pieces.size() <= kMaxTableCells; ++i) {
    if (i < text.size() && text[i] == '"') quoted = !quoted;
    if (i < text.size() && (quoted || separators.find(text[i]) == kNowhere)) continue;
    pieces.push_back(trim(text.substr(start, i - start)));
    start = i + 1;
  }
  return pieces;
}

std::vector<std::string_view> words_of(std::string_view text, std::string_view separators = " \t") {
  std::vector<std::string_view> words = split(text, separators);
  std::erase_if(words, [](std::string_view word) { return trim(word, "[]").empty(); });
  return words;
}

std::vector<std::string_view> cells_of(std::string_view text, bool commas_separate) {
  std::vector<std::string_view> pieces = split(text, commas_separate ? ";," : ";");
  if (pieces.size() == 1) pieces = words_of(text, "\t");
  std::vector<std::string_view> cells;
  for (std::string_view const piece : pieces) {
    std::vector<std::string_view> const words = words_of(piece);
    bool const numbers = std::ranges::all_of(words, [](auto word) { return !!to_number(word); });
    if (words.empty() || (pieces.size() > 1 && !numbers)) {
      cells.push_back(piece);
      continue;
    }
    for (std::string_view const word : words) {
      if (!numbers && !cells.empty() && (word.front() == '(' || word.front() == '[')) {
        cells.back() = {cells.back().begin(), word.end()};  // "angle (deg)"
      } else {
        cells.push_back(word);
      }
    }
  }
  while (!cells.empty() && trim(cells.back(), "\"[]").empty()) cells.pop_back();
  return cells;
}

/// A spreadsheet's error looks like a comment, but stands for a value.
std::string_view without_comment(std::string_view line) {
  if (line.starts_with('%') || line.starts_with('!') || line.starts_with("\"#")) return {};
  line = line.substr(0, line.find("//"));
  std::size_t const mark = std::min(line.find('#'), line.size());
  for (char const* error : {"#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"}) {
    if (line.substr(mark).starts_with(error)) return line;
  }
  return trim(line.substr(0, mark));
}

bool has_only_numbers(std::string_view text) {
  return text.find_first_not_of("0123456789+-.,;eED \t\"'[]:") == kNowhere &&
         text.find_first_of("0123456789") != kNowhere;
}

bool heads_angle(std::string_view cell) {
  return cell.size() < 80 && names_angle(lower_case(cell));
}

class TableParser {
 public:
  TableParser(std::string_view text, std::string const& name, std::vector<std::string>& notes)
      : text_(plain(text)), name_(name), notes_(notes) {
    find_lines();
    commas_separate_ = commas_separate();
    std::size_t cells = 0;
    for (Line& line : lines_) {
      line.cells = cells_of(line.text, commas_separate_);
      require_small(cells += line.cells.size());
      for (std::string_view const cell : line.cells) line.shape += to_number(cell) ? 'n' : 't';
    }
  }

  /// Nothing where no line heads one column as the angle.
  std::optional<NumberTable> headed_angles() const {
    auto const is_headings = [&](Line const& line) {
      return line.cells.size() > 1 && line.shape.find('n') == kNowhere &&
             std::ranges::count_if(line.cells, heads_angle) == 1;
    };
    auto const last = std::find_if(lines_.rbegin(), lines_.rend(), is_headings);
    if (last == lines_.rend() || std::ranges::count(lines_, last->text, &Line::text) > 1)
      return std::nullopt;
    std::size_t const width = last->cells.size();
    std::size_t const column = std::ranges::find_if(last->cells, heads_angle) - last->cells.begin();
    std::span<Line const> rows(last.base(), lines_.end());
    std::string heading(last->cells[column]);
    if (!rows.empty() && rows.front().text.find_first_of("0123456789") == kNowhere &&
        rows.front().cells.size() > column) {
      heading.append(" ").append(rows.front().cells[column]);  // Its unit.
      if (mentions(lower_case(rows.front().cells[column]), {"nan", "inf"})) return std::nullopt;
      rows = rows.subspan(1);
    }
    // The last cells of a row may be empty.
    auto const fits = [&](Line const& row) {
      return row.cells.size() == width ||
             (row.cells.size() < width &&
              split(row.text, commas_separate_ ? ";," : ";").size() >= width);
    };
    if (2 * std::ranges::count_if(rows, fits) <= std::ssize(rows)) return std::nullopt;
    for (Line const& row : rows) {
      if (!fits(row)) {
        fail(ErrorCode::kInvalidArgument, "{}:{} has {} values, but line {} has {} headings", name_,
             row.number, row.cells.size(), last->number, width);
      }
      if (column < row.cells.size() && row.shape[column] == 'n') continue;
      fail(ErrorCode::kInvalidArgument,
           "{}:{}: '{}' is not a finite number, in the column headed '{}'; a comment begins with #",
           name_, row.number, column < row.cells.size() ? printable(row.cells[column]) : "",
           printable(last->cells[column]));
    }
    notes_.push_back(fmt::format("{}: reading the column headed '{}'", name_, printable(heading)));
    return NumberTable{{{lower_case(heading), column_of(rows, column)}},
                       lower_case(text_before(last->text))};
  }

  NumberTable table() const {
    std::string const shape = usual_shape();
    auto const first = std::ranges::find(lines_, shape, &Line::shape);
    std::span<Line const> const rows(first, lines_.end());
    for (auto title = lines_.begin(); title != first; ++title) {
      if (is_damaged_row(*title, shape, title + 1 == first)) refuse_row(*title, *first);
      notes_.push_back(fmt::format("{}:{} is taken as a title: '{:.60}'", name_, title->number,
                                   printable(title->text)));
    }
    for (Line const& row : rows) {
      if (row.shape != shape) refuse_row(row, *first);
    }
    std::string_view const preamble = text_before(first->text);
    std::vector<std::string_view> const headings = headings_in(preamble, shape.size());
    // Those may be units, with the names on the line above.
    std::vector<std::string_view> names;
    if (first - lines_.begin() >= 2 && first[-2].shape == first[-1].shape) names = first[-2].cells;
    NumberTable table{.preamble = lower_case(preamble)};
    for (std::size_t i = 0; i < shape.size(); ++i) {
      if (shape[i] != 'n') continue;
      std::string heading(names.size() == shape.size() ? names[i] : "");
      if (!headings.empty()) heading.append(" ").append(headings[i]);
      table.columns.push_back({lower_case(trim(heading, " \"'")), column_of(rows, i)});
      for (std::size_t later = i + 1; later < shape.size(); ++later) {
        if (shape[later] == 't' &&
            rows.back().cells[later].find_first_of("0123456789") != kNowhere) {
          table.columns.back().before_unread = true;
        }
      }
    }
    return table;
  }

 private:
  static std::string printable(std::string_view text) {
    std::string shown(text.substr(0, 80));
    std::ranges::replace_if(shown, [](unsigned char c) { return c < ' '; }, ' ');
    return shown;
  }

  /// `part` lies in `text_`.
  std::string_view text_before(std::string_view part) const {
    return {std::string_view(text_).begin(), part.begin()};
  }

  void require_small(std::size_t cells) const {
    if (cells <= kMaxTableCells) return;
    fail(ErrorCode::kInvalidArgument, "{} has more than {} values", name_, kMaxTableCells);
  }

  void find_lines() {
    std::string_view rest = text_;
    for (int number = 1; !rest.empty(); ++number) {
      std::string_view const line = without_comment(trim(rest.substr(0, rest.find('\n'))));
      rest.remove_prefix(std::min(rest.find('\n'), rest.size() - 1) + 1);
      if (trim(line, " \t,;\"[]").empty()) continue;
      lines_.push_back({number, line});
      require_small(lines_.size());
    }
  }

  /// Or else they are decimal commas.
  bool commas_separate() const {
    if (lines_.empty() || split(lines_.back().text, ";").size() > 1) return false;
    std::vector<std::string_view> rows;
    for (Line const& line : lines_) {
      if (has_only_numbers(line.text)) rows.push_back(line.text);
    }
    if (rows.empty()) return lines_.back().text.find('\t') == kNowhere;
    // Where tabs part the columns, a comma between digits does not.
    if (std::ranges::all_of(rows, [](std::string_view row) {
          return words_of(row, "\t").size() > 1 && row.find(",\t") == kNowhere &&
                 row.find(", ") == kNowhere;
        })) {
      return false;
    }
    NumberTable::Column before_comma;
    for (std::string_view const row : rows) {
      std::vector<std::string_view> const words = words_of(row);
      for (std::string_view const word : words) {
        std::vector<std::string_view> const parts = split(word, ",");
        if (parts.size() == 1) continue;
        if (parts[0].empty() || parts[1].empty() || !to_number(word)) return true;
        if (words.size() == 1) before_comma.values.push_back(to_number(parts[0]).value_or(0));
      }
    }
    if (before_comma.values.empty()) return false;
    // Each line is now one number, or two whole ones. Only an index makes sense as the first.
    if (before_comma.values.size() == rows.size() && before_comma.counts()) {
      auto const above = headings_in(text_before(rows.front()), 2, true);
      if (!above.empty() && text_before(above[1]).ends_with(',')) return true;
      fail(ErrorCode::kInvalidArgument,
           "{}: '{}' could be one number with a decimal comma, or an index and a number: write "
           "decimal points, or separate columns with semicolons",
           name_, printable(rows.back()));
    }
    notes_.push_back(fmt::format("{}: the commas are taken as decimal commas", name_));
    return false;
  }

  /// Of the most numbers, so that a few titles cannot outvote the rows.
  std::string usual_shape() const {
    std::map<std::string_view, std::int64_t> numbers;
    std::string_view best;
    for (Line const& line : lines_) {
      std::int64_t const count = numbers[line.shape] += std::ranges::count(line.shape, 'n');
      if (count > 0 && count >= numbers[best]) best = line.shape;
    }
    if (best.empty()) {
      fail(ErrorCode::kInvalidArgument, "{} holds no numbers{}", name_,
           lines_.empty() ? "" : ": its last line is '" + printable(lines_.back().text) + "'");
    }
    return std::string(best);
  }

  static bool is_damaged_row(Line const& line, std::string const& shape, bool next_to_rows) {
    // pandas heads its columns with their numbers, after an empty cell above its index.
    if (line.cells.size() > 1 && line.cells[0].empty() && line.cells[1] == "0") return false;
    auto const numbers = std::ranges::count(line.shape, 'n');
    if (numbers == std::ssize(line.shape) || 2 * numbers > std::ranges::count(shape, 'n') + 1) {
      return true;
    }
    std::string const text = lower_case(line.text);
    if (text == "nan" || text == "inf" || text == "-inf" || text.starts_with('#')) return true;
    if (next_to_rows && numbers > 0 && shape.starts_with(line.shape) &&
        line.text.find_last_of(",;") == line.text.size() - 1) {
      return true;  // Its last cells are empty.
    }
    return line.shape.size() == shape.size() &&
           (has_only_numbers(line.text) || (next_to_rows && numbers > 0));
  }

  [[noreturn]] void refuse_row(Line const& row, Line const& model) const {
    for (std::size_t i = 0; i < std::min(row.shape.size(), model.shape.size()); ++i) {
      if (row.shape[i] == model.shape[i]) continue;
      fail(ErrorCode::kInvalidArgument,
           "{}:{}: '{}' is {} finite number, unlike '{}' in that column of line {}; a comment "
           "begins with #",
           name_, row.number, printable(row.cells[i]), row.shape[i] == 'n' ? "a" : "not a",
           printable(model.cells[i]), model.number);
    }
    fail(ErrorCode::kInvalidArgument, "{}:{} has {} values, but line {} has {}", name_, row.number,
         row.cells.size(), model.number, model.cells.size());
  }

  /// From the last line above the rows that has one for each column. It may be a comment.
  std::vector<std::string_view> headings_in(std::string_view preamble, std::size_t columns,
                                            bool commas = false) const {
    std::vector<std::string_view> headings;
    while (!preamble.empty() && headings.size() != columns) {
      std::size_t const start = preamble.rfind('\n') + 1;
      std::string_view const line = trim(preamble.substr(start), " \t#%!/");
      headings = columns == 1 && !line.empty() ? std::vector{line}
                                               : cells_of(line, commas || commas_separate_);
      preamble = preamble.substr(0, std::max<std::size_t>(start, 1) - 1);
    }
    if (headings.size() != columns) headings.clear();
    return headings;
  }

  std::vector<double> column_of(std::span<Line const> rows, std::size_t column) const {
    auto const with = [&](char sign) {
      return std::ranges::find_if(
          rows, [&](Line const& row) { return row.cells[column].find(sign) != kNowhere; });
    };
    if (auto const comma = with(','), point = with('.');
        comma != rows.end() && point != rows.end()) {
      fail(ErrorCode::kInvalidArgument,
           "{}:{} has '{}', but line {} has '{}': use one decimal sign, and none between thousands",
           name_, comma->number, printable(comma->cells[column]), point->number,
           printable(point->cells[column]));
    }
    std::vector<double> values;
    for (Line const& row : rows) values.push_back(*to_number(row.cells[column]));
    return values;
  }

  std::string text_;
  std::string const& name_;
  std::vector<std::string>& notes_;
  std::vector<Line> lines_;  ///< Those that are neither blank nor comments.
  bool commas_separate_ = false;
};

}  // namespace

bool NumberTable::Column::counts() const {
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (values[i] != std::floor(values[0]) + static_cast<double>(i)) return false;
  }
  return true;
}

NumberTable parse_number_table(std::string_view text, std::string const& name,
                               std::vector<std::string>& notes) {
  return TableParser(text, name, notes).table();
}

NumberTable parse_table_for_angles(std::string_view text, std::string const& name,
                                   std::vector<std::string>& notes) {
  TableParser const parser(text, name, notes);
  std::optional<NumberTable> headed = parser.headed_angles();
  return headed ? std::move(*headed) : parser.table();
}

std::optional<double> parse_cell(std::string_view cell) { return to_number(plain(cell)); }

bool names_counter(std::string_view words) {
  return mentions(words, {"counter", "count", "index", "idx", "number", "no", "nr", "id"});
}

bool names_angle(std::string_view words) {
  return mentions(words, {"angle", "angles", "theta", "omega", "phi", "rot", "rotation"}) &&
         !names_counter(words) &&
         !mentions(words, {"step", "speed", "start", "end", "first", "last", "range", "tilt"});
}

}  // namespace halfturn
