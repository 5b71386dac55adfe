#include "pipeline/io/tables/text_table.h"

#include <cmath>
#include <optional>

#include "pipeline/core/error.h"
#include "pipeline/io/tables/text_file.h"
#include "tests/fuzz/harness.h"
#include "tests/fuzz/saved_files.h"

namespace halfturn::fuzz {
namespace {

/// Row by row, for a table of `columns` 1 or 12.
std::optional<std::vector<double>> numbers_in(std::string_view bytes, int columns) {
  std::vector<std::string> notes;
  try {
    std::string const text = decode_text(std::string(bytes), "table");
    if (columns == 1) return parse_angle_table(text, "table", notes);
    std::vector<double> numbers;
    for (auto const& view : parse_vector_table(text, "table", notes)) {
      numbers.insert(numbers.end(), view.begin(), view.end());
    }
    return numbers;
  } catch (Error const& error) {
    require(std::string_view(error.what()).starts_with("table"), "a refusal names the table");
    return std::nullopt;
  }
}

/// As a spreadsheet in a language with decimal commas would save them.
std::string with_semicolons(std::vector<double> const& numbers, int columns) {
  std::string text = "Scan of a pin in degrees\n";
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    text += fmt::format("{};{}", numbers[i], (i + 1) % columns == 0 ? "\n" : "");
  }
  std::ranges::replace(text, '.', ',');
  return text;
}

}  // namespace

std::vector<std::string> seeds() {
  return {"-88.2\n-86.2\n-84.2\n",
          "# Scan 7\nindex,\"angle (rad)\",time\n0,0.0,1e-3\n1,0.5,2e-3 # Late\n",
          "Winkel\r\n0\r\n0,5\r\n1\r\n",
          "Proj\tAngle(deg)\n1:\t0.0\n2:\t+1.0D1\n",
          "0,angle: 0.0,n: 7\n1,angle: 9.5,n: 8\n2,angle: 19 deg,n: 9\n",
          "[ 0.  10.5\n 21. ]",
          std::string("\xFF\xFE"
                      "1\0\n\0"
                      "9\0",
                      8),
          "0 -100 0 0 200 0 0.4 0 0 0 0 0.4\n100 0 0 -200 0 0 0 0.4 0 0 0 0.4\n",
          ",0,1,2,3,4,5,6,7,8,9,10,11\n0,0,-1.5,0,0,2,0,1,0,0,0,0,1\n"};
}

bool check(std::string_view input) {
  bool accepted = false;
  for (int const columns : {1, 12}) {
    auto const numbers = numbers_in(input, columns);
    if (is_plain_ascii(input)) {
      require(numbers_in(saved_by_windows(input), columns) == numbers,
              "line ends and a byte-order mark change nothing");
    }
    if (!numbers) continue;
    accepted = true;
    require(!numbers->empty(), "a table has a row");
    for (double const number : *numbers) require(std::isfinite(number), "numbers are finite");
    require(numbers_in(with_semicolons(*numbers, columns), columns) == numbers,
            "another spelling of the numbers reads the same");
  }
  return accepted;
}

}  // namespace halfturn::fuzz
