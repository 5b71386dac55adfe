#include "pipeline/core/suggest.h"

#include <algorithm>
#include <cctype>
#include <limits>
#include <numeric>
#include <vector>

namespace halfturn {
namespace {

constexpr std::size_t kLongestName = 100;

std::string folded(std::string_view name) {
  std::string result;
  for (char const c : name.substr(0, kLongestName)) {
    if (c == '-' && result.empty()) continue;
    result += c == '_' ? '-' : static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  }
  return result;
}

/// Insertions, deletions, replacements and swaps of neighbours.
std::size_t edit_distance(std::string const& a, std::string const& b) {
  std::vector cost(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  std::iota(cost[0].begin(), cost[0].end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    cost[i][0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      cost[i][j] = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1,
                             cost[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
      }
    }
  }
  return cost.back().back();
}

}  // namespace

std::string suggest(std::string_view unknown, std::span<std::string const> names) {
  auto const typed = folded(unknown);
  std::string const* nearest = nullptr;
  auto least = std::numeric_limits<std::size_t>::max();
  for (auto const& name : names) {
    auto const known = folded(name);
    auto const distance = edit_distance(typed, known);
    bool const is_part = std::min(typed.size(), known.size()) >= 3 &&
                         (known.find(typed) != std::string::npos || typed.starts_with(known));
    if (distance < least && (is_part || 2 * distance < std::max(typed.size(), known.size()))) {
      least = distance;
      nearest = &name;
    }
  }
  return nearest != nullptr ? "; did you mean '" + *nearest + "'?" : "";
}

}  // namespace halfturn
