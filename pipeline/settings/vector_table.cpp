#include "pipeline/settings/vector_table.h"

#include <fmt/format.h>

#include <cmath>
#include <iterator>

#include "pipeline/core/error.h"
#include "pipeline/core/words.h"

namespace halfturn {
namespace {

/// The settings travel whole in one message, which this keeps under a default client's 4 MiB.
constexpr std::size_t kMaxViews = 10000;
constexpr std::string_view kSeparators = "[], \t\r\n";

}  // namespace

std::string print_vectors(std::span<RigVectors const> table) {
  if (table.empty()) return "none";
  std::string text;
  for (RigVectors const& view : table) {
    fmt::format_to(std::back_inserter(text), "{}[{}]", text.empty() ? '[' : ',',
                   fmt::join(view, ","));
  }
  return text + ']';
}

std::vector<RigVectors> parse_vectors(std::string_view text) {
  std::vector<RigVectors> table;
  if (text == "none") return table;
  constexpr std::size_t kEach = std::tuple_size_v<RigVectors>;
  std::size_t count = 0;
  for (std::size_t at = text.find_first_not_of(kSeparators); at != std::string_view::npos;
       ++count) {
    std::string_view const word = text.substr(at, text.find_first_of(kSeparators, at) - at);
    if (count % kEach == 0) table.emplace_back();
    double& number = table.back().at(count % kEach);
    number = parse_number<double>(word).value_or(NAN);
    if (!std::isfinite(number)) {
      fail(ErrorCode::kInvalidArgument, "vectors takes {} numbers a view, not '{:.80}'", kEach,
           word);
    }
    if (table.size() > kMaxViews) {
      fail(ErrorCode::kInvalidArgument,
           "vectors takes at most {} views: send longer scans' vectors in the frames' headers",
           kMaxViews);
    }
    at = text.find_first_not_of(kSeparators, at + word.size());
  }
  if (count == 0 || count % kEach != 0) {
    fail(ErrorCode::kInvalidArgument,
         "vectors takes {} numbers a view, or 'none', but has {} in all", kEach, count);
  }
  return table;
}

}  // namespace halfturn
