#include "pipeline/stream/frame/scan_plan.h"

#include <algorithm>
#include <iterator>
#include <sstream>

#include "pipeline/core/error.h"
#include "pipeline/core/words.h"

namespace halfturn {
namespace {

constexpr std::size_t kMaxSteps = 1000;

}  // namespace

ScanPlan::Step ScanPlan::parse_step(std::string const& text) {
  std::istringstream line(text);
  std::vector<std::string> words{std::istream_iterator<std::string>(line), {}};
  std::erase(words, "then");
  auto const* kind = std::ranges::find_if(kFrameTypeNames, [&](std::string_view name) {
    return !words.empty() && (words.back() == name || words.back() == std::string(name) + "s");
  });
  std::uint32_t const count =
      words.size() == 2 ? parse_number<std::uint32_t>(words[0]).value_or(0) : 0;
  if (kind == kFrameTypeNames.end() || (words.size() > 1 && count == 0)) {
    fail(ErrorCode::kInvalidArgument,
         "'{}' is no step of a scan plan, which is such as '10 darks, 20 flats, projections'",
         text.substr(0, 60));
  }
  return {static_cast<FrameType>(kind - kFrameTypeNames.begin()), count};
}

ScanPlan::ScanPlan(std::string_view text) {
  std::istringstream list{std::string(text)};
  for (std::string step; std::getline(list, step, ',');) {
    if (steps_.size() == kMaxSteps) {
      fail(ErrorCode::kInvalidArgument, "a scan plan may have {} steps", kMaxSteps);
    }
    steps_.push_back(parse_step(step));
  }
  for (Step const& step : steps_) {
    if (step.count > 0 || (&step == &steps_.back() && step.type == FrameType::kProjection))
      continue;
    fail(ErrorCode::kInvalidArgument,
         "a scan plan must say how many {} there are: only projections at its end need no count",
         plural_name(step.type));
  }
  if (!empty() && std::ranges::count(steps_, FrameType::kProjection, &Step::type) == 0) {
    fail(ErrorCode::kInvalidArgument, "the scan plan has no projections: write '{}, projections'",
         this->text());
  }
}

std::optional<std::uint64_t> ScanPlan::length() const {
  if (empty() || steps_.back().count == 0) return std::nullopt;
  std::uint64_t frames = 0;
  for (Step const& step : steps_) frames += step.count;
  return frames;
}

std::string ScanPlan::text() const {
  std::string text;
  for (Step const& step : steps_) {
    if (!text.empty()) text += ", ";
    if (step.count > 0) text += std::to_string(step.count) + " ";
    text += plural_name(step.type);
  }
  return text;
}

ScanPlan::Place ScanPlan::place(std::uint64_t position) const {
  std::uint64_t scan = 0;
  if (auto const frames = length()) {
    scan = position / *frames;
    position %= *frames;
  }
  std::uint64_t projections = 0;
  auto step = steps_.begin();
  for (; step->count != 0 && position >= step->count; ++step) {
    position -= step->count;
    if (step->type == FrameType::kProjection) projections += step->count;
  }
  return {.type = step->type,
          .number = position + (step->type == FrameType::kProjection ? projections : 0),
          .scan = scan,
          .count = step->count,
          .left = step->count == 0 ? 0 : step->count - position - 1};
}

}  // namespace halfturn
