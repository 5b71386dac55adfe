#include "pipeline/settings/distortion_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <regex>
#include <vector>

#include "pipeline/compute/kernels/distortion.h"
#include "pipeline/core/error.h"
#include "pipeline/core/words.h"
#include "pipeline/settings/rows.h"

namespace halfturn {
namespace {

constexpr rows::Limits kLimits{-1e6, 1e6};

/// As a list in the order of `print_distortion`. Empty where nothing is named.
std::vector<double> named_numbers(std::string const& text) {
  static std::regex const scalar(R"((xcenter|ycenter|factor\d+)["']?[ \t=:,;"]*([^\s;"}]*))",
                                 std::regex::icase);
  static std::regex const list(R"(list_fact[^\[]*\[([^\]]*)\])");
  std::map<std::string, double> values;
  for (std::sregex_iterator at(text.begin(), text.end(), scalar), end; at != end; ++at) {
    std::string const name = lower_case((*at)[1].str());
    std::string value = (*at)[2];
    value.erase(value.find_last_not_of(',') + 1);
    std::ranges::replace(value, ',', '.');
    if (!values.emplace(name, rows::to_number("distortion's " + name, value, kLimits)).second) {
      fail(ErrorCode::kInvalidArgument, "distortion has {} twice", name);
    }
  }
  std::smatch listed;
  std::regex_search(text, listed, list);
  if (values.empty() && listed.empty()) return {};

  std::vector<double> numbers;
  auto const take = [&](std::string const& name) {
    auto const found = values.extract(name);
    if (!found) fail(ErrorCode::kInvalidArgument, "distortion lacks {}", name);
    numbers.push_back(found.mapped());
  };
  take("xcenter");
  take("ycenter");
  while (!values.empty()) take(fmt::format("factor{}", numbers.size() - 2));
  if (!listed.empty()) std::ranges::copy(rows::to_numbers(listed[1]), std::back_inserter(numbers));
  return numbers;
}

}  // namespace

std::string print_distortion(std::optional<LensDistortion> const& lens) {
  if (!lens) return "none";
  return fmt::format("{},{},{}", lens->centre_column, lens->centre_row,
                     fmt::join(lens->factors, ","));
}

std::optional<LensDistortion> read_distortion(std::string const& text) {
  if (text == "none") return std::nullopt;
  static std::regex const comment("#.*");
  std::vector<double> numbers;
  if (text.size() <= kMaxDistortionBytes) {
    std::string const bare = std::regex_replace(text, comment, "");
    numbers = named_numbers(bare);
    if (numbers.empty()) numbers = rows::to_numbers(bare);
  }
  auto const usable = [](double number) { return std::abs(number) <= kLimits.most; };
  if (numbers.size() < 3 || numbers.size() > 2 + UndistortPlanes::kMostFactors ||
      !std::ranges::all_of(numbers, usable)) {
    fail(ErrorCode::kInvalidArgument,
         "distortion takes none, or xcenter, ycenter and 1 to {} factors as discorpy writes them, "
         "not '{:.80}'",
         UndistortPlanes::kMostFactors, text);
  }
  if (numbers[2] < 0.5 || numbers[2] > 2) {
    fail(ErrorCode::kInvalidArgument, "distortion's factor0 is {}, but a lens's is near 1",
         numbers[2]);
  }
  return LensDistortion{numbers[0], numbers[1], {numbers.begin() + 2, numbers.end()}};
}

bool names_distortion_file(std::string const& given) {
  return given != "none" && given != "default" &&
         given.find_first_not_of("0123456789+-eE.,[] ") != std::string::npos;
}

}  // namespace halfturn
