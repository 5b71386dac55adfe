#include "pipeline/calibrate/axis/tilt_finder.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "pipeline/calibrate/axis/attenuation_row.h"
#include "pipeline/calibrate/axis/view_profiles.h"
#include "pipeline/compute/kernels/normalising.h"
#include "pipeline/geometry/grid.h"

namespace halfturn {
namespace {

constexpr std::size_t kMostPairs = 3;
constexpr int kFewestPixels = 16;  // Along either edge.
constexpr int kMostBins = 512;
constexpr double kLargestErrorDeg = 0.25;
/// A tilt matters where it moves the crop's edge by this many raw pixels, and is this sure.
constexpr double kHarmfulShift = 0.5;
constexpr double kSureErrors = 3;

double rounded(double value, double parts) { return std::round(value * parts) / parts + 0.0; }

}  // namespace

TiltFinder::TiltFinder(std::span<double const> angles_rad, FilterSpec const& spec)
    : spec_(spec), opposites_(find_opposite_views(angles_rad)) {
  if (spec.cone) return;  // Its opposite views are not mirror images, away from the middle row.
  if (std::min(spec.sampling.rows, spec.sampling.columns) * spec.sampling.factor < kFewestPixels)
    return;
  opposites_.pairs = spread_over(opposites_.pairs, kMostPairs);
  for (OppositePair const& pair : opposites_.pairs) {
    for (BlendTerm const& term : pair.front) pictures_.try_emplace(term.view);
    for (BlendTerm const& term : pair.back) pictures_.try_emplace(term.view);
  }
  for (auto const& [view, picture] : pictures_) views_.push_back(view);
}

void TiltFinder::add(std::size_t view, void const* raw, PixelCalibration const* calibration) {
  int const rows_a_bin = ceil_div(rows().count, kMostBins);
  Picture picture{.bin = {1, 1.0 * rows_a_bin}};
  for (std::size_t row = 0; row + rows_a_bin <= static_cast<std::size_t>(rows().count);
       row += rows_a_bin) {
    Profile const profile = attenuation_row(
        spec_, static_cast<std::byte const*>(raw) + row * spec_.raw.row_bytes(),
        calibration != nullptr ? calibration + row * spec_.raw.columns : nullptr, rows_a_bin);
    picture.rows.push_back(median_of_five(profile));  // Takes out zingers.
  }
  pictures_.at(view) = picture.binned(ceil_div(picture.width(), kMostBins), 1);
}

Picture TiltFinder::blend(std::span<BlendTerm const> terms) const {
  Picture const& any = pictures_.begin()->second;
  Picture sum{std::vector(any.height(), Profile(any.width())), any.bin};
  for (auto const [view, weight] : terms) {
    for (int row = 0; row < sum.height(); ++row) {
      Profile const& values = pictures_.at(view).rows[row];
      for (int u = 0; u < sum.width(); ++u)
        sum.rows[row][u] += static_cast<float>(weight) * values[u];
    }
  }
  return sum;
}

double TiltFinder::turned_column(MirrorLine const& line) const {
  auto const [angle, pivot_row, pivot_column] =
      spec_.corrections.rotation.value_or(FrameRotation{});
  Point const from_pivot =
      line.through + Point{spec_.sampling.first_column - pivot_column, rows().first - pivot_row};
  double const lean = line.lean_rad + angle;
  return rounded(pivot_column + (line.across().dot(from_pivot) + from_pivot.y * std::sin(lean)) /
                                    std::cos(lean),
                 100);
}

AxisEstimate TiltFinder::refine(AxisEstimate upright) const {
  double const turn = spec_.corrections.rotation.value_or(FrameRotation{}).angle_rad;
  int const columns = spec_.sampling.columns * spec_.sampling.factor;
  MirrorLine start{
      {upright.axis.value_or(0) - spec_.sampling.first_column, (rows().count - 1) / 2.0}, -turn};
  AxisEstimate estimate = std::move(upright);
  if (estimate.axis) estimate.axis = turned_column(start);
  if (views_.empty()) return estimate;

  std::vector<PicturePair> pairs;
  pairs.reserve(opposites_.pairs.size());
  for (auto const& [front, back] : opposites_.pairs) pairs.push_back({blend(front), blend(back)});
  double const bin = pairs.front().front.bin.x;
  double const finest = opposites_.finest_detail(columns);
  auto const match_about = [&](MirrorLine const& line, double sigma) {
    MirrorMatch match = match_mirrored(upright_rows(pairs, line), std::max(1.5, sigma / bin));
    match.column = (match.column + 0.5) * bin - 0.5;
    return match;
  };
  if (!estimate.axis) {  // A steep lean hides the axis from fine detail.
    start.through.x = (columns - 1) / 2.0;
    start.through.x = match_about(start, columns / 64.0).column;
  }
  auto const line = fit_mirror_line(pairs, start, finest);
  if (!line || !(to_degrees(line->lean_error_rad) < kLargestErrorDeg)) return estimate;
  MirrorMatch const check = match_about(*line, finest);
  if (check.confidence < kLeastAxisConfidence ||
      std::abs(check.column - line->through.x) > finest) {
    return estimate;
  }

  estimate.tilt = {rounded(-to_degrees(line->lean_rad), 1000),
                   rounded(to_degrees(line->lean_error_rad), 1000)};
  double const left_over = std::abs(line->lean_rad + turn);
  double const shift = left_over * std::max(rows().count, columns) / 2;
  bool const harmful = shift > kHarmfulShift && left_over > kSureErrors * line->lean_error_rad;
  if (harmful) {
    estimate.tilt_advice = fmt::format(
        "the rotation axis is tilted, which moves the frames' edges by {:.1f} pixels: set "
        "rotate-proj-angle to {}",
        shift, estimate.tilt->angle);
  }
  if (harmful || turn != 0 || !estimate.axis) {
    estimate.axis = turned_column(*line);
    estimate.confidence = check.confidence;
    estimate.doubt.clear();
  }
  return estimate;
}

}  // namespace halfturn
