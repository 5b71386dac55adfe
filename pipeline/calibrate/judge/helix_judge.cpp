#include "pipeline/calibrate/judge/helix_judge.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numbers>
#include <numeric>

namespace halfturn {
namespace {

using std::numbers::pi;

constexpr std::size_t kMostStretches = 9;
constexpr std::size_t kEnoughAxes = 3;
constexpr std::size_t kComparedPairs = 8;

RowBand rows_of(Sampling const& crop) { return {crop.first_row, crop.rows * crop.factor}; }

/// A source's rows with the references applied, which must come before any row is moved.
class CorrectedRows {
 public:
  CorrectedRows(ViewSource& source, FilterSpec const& spec) : spec_(spec) {
    if (spec.corrections.flat_correction) {
      calibration_ = source.calibration(std::array{rows_of(spec.sampling)});
    }
  }

  /// Row `index` of `raw`, which holds `band`.
  Profile row(void const* raw, RowBand band, int index) const {
    std::size_t const of_crop = band.first + index - spec_.sampling.first_row;
    return attenuation_row(
        spec_, static_cast<std::byte const*>(raw) + index * spec_.raw.row_bytes(),
        calibration_.empty() ? nullptr : &calibration_[of_crop * spec_.raw.columns], 1);
  }

 private:
  FilterSpec spec_;
  std::vector<PixelCalibration> calibration_;
};

/// Views that follow each other, and all see some slices.
struct Stretch {
  std::size_t first = 0;
  std::size_t end = 0;
  double lowest = 0;
  double highest = 0;
  double arc_rad = 0;

  double rise() const { return highest - lowest; }
};

/// A turn where that leaves some rows in common. Or else a half-turn and as much more as leaves
/// half of the rows that it has in common. It ends early at a step in height.
Stretch stretch_from(std::span<HelixView const> views, std::size_t first, int rows, bool steady) {
  Stretch grown{first, first + 1, views[first].height, views[first].height};
  Stretch chosen = grown;
  std::optional<double> most_rise;
  double least = 0;
  double most = 0;
  while (grown.end < views.size() && grown.arc_rad < 2 * pi) {
    HelixView const& view = views[grown.end];
    if (std::abs(view.height - views[grown.end - 1].height) > std::max(1.0, rows / 8.0)) break;
    // Angles that leap about have filled a half-turn after some hundred views.
    double const turned = steady ? view.angle_rad - views[first].angle_rad
                                 : to_radians(static_cast<double>(grown.end - first));
    least = std::min(least, turned);
    most = std::max(most, turned);
    grown = {first, grown.end + 1, std::min(grown.lowest, view.height),
             std::max(grown.highest, view.height), most - least};
    if (grown.rise() > rows - 1) break;
    if (!most_rise && grown.arc_rad >= pi) most_rise = (grown.rise() + rows - 1) / 2;
    bool const turn = grown.arc_rad > to_radians(330) && grown.rise() <= rows - 1 - rows / 16.0;
    if (turn || grown.rise() <= most_rise.value_or(rows)) chosen = grown;
  }
  return chosen;
}

/// The longer ones, from all over the scan and from its middle outwards.
std::vector<Stretch> stretches_of(std::span<HelixView const> views, int rows) {
  bool const steady = turns_steadily(views);
  std::vector<Stretch> all;
  for (std::size_t first = 0; first < views.size(); first = all.back().end) {
    all.push_back(stretch_from(views, first, rows, steady));
  }
  double const longest = std::ranges::max(all, {}, &Stretch::arc_rad).arc_rad;
  std::erase_if(all, [&](Stretch const& stretch) { return stretch.arc_rad < 0.9 * longest; });
  std::vector<Stretch> some = spread_over(all, kMostStretches);
  std::ranges::stable_sort(some, {}, [&](Stretch const& stretch) {
    return std::abs(static_cast<double>(stretch.first + stretch.end) - std::ssize(views));
  });
  return some;
}

/// A stretch as an ordinary scan of float32 frames, which need no references.
class LevelStretch final : public ViewSource {
 public:
  LevelStretch(ViewSource& source, CorrectedRows const& corrected, FilterSpec const& spec,
               std::span<HelixView const> views, Stretch const& stretch)
      : source_(source), corrected_(corrected), spec_(spec), views_(views), stretch_(stretch) {
    // They lie about the crop's middle, which is where a tilted axis is measured.
    int const lost = static_cast<int>(std::ceil(stretch.rise() - 1e-6));
    Sampling const& crop = spec.sampling;
    spec_.raw.dtype = DType::kFloat32;
    spec_.sampling = {crop.first_row + lost / 2, crop.first_column, rows_of(crop).count - lost,
                      crop.columns * crop.factor, 1};
    above_ = lost / 2;
  }

  FilterSpec const& spec() const { return spec_; }

  std::vector<PixelCalibration> calibration(std::span<RowBand const> /*bands*/) override {
    return {};
  }

  void read(std::span<std::size_t const> views, std::span<RowBand const> bands,
            Take const& take) override {
    std::map<int, std::vector<std::size_t>> by_shift;
    for (std::size_t const view : views) {
      std::size_t const own = stretch_.first + view;
      by_shift[static_cast<int>(std::floor(shift_of(own) + 1e-6))].push_back(own);
    }
    std::size_t const each = std::size_t{1} * bands.front().count * spec_.raw.columns;
    for (auto const& [shift, all] : by_shift) {
      Sums sums;
      for (std::size_t const view : all) sums[view].resize(bands.size() * each);
      add_rows(bands, shift, sums);
      add_rows(bands, shift + 1, sums);
      for (auto const& [view, values] : sums) {
        for (std::size_t band = 0; band < bands.size(); ++band) {
          take(view - stretch_.first, band, &values[band * each]);
        }
      }
    }
  }

 private:
  using Sums = std::map<std::size_t, std::vector<float>>;

  /// From a row here to the row of the frame that sees the same.
  double shift_of(std::size_t view) const {
    return stretch_.highest - views_[view].height - above_;
  }

  /// Adds each view's share of the rows that lie `shift` further on.
  void add_rows(std::span<RowBand const> bands, int shift, Sums& sums) {
    auto const share_of = [&](std::size_t view) { return 1 - std::abs(shift_of(view) - shift); };
    std::vector<std::size_t> views;
    for (auto const& [view, values] : sums) {
      if (share_of(view) > 1e-5) views.push_back(view);
    }
    if (views.empty()) return;
    std::vector<RowBand> moved(bands.begin(), bands.end());
    for (RowBand& band : moved) band.first += shift;
    source_.read(views, moved, [&](std::size_t view, std::size_t band, void const* raw) {
      auto const share = static_cast<float>(share_of(view));
      for (int row = 0; row < moved[band].count; ++row) {
        float* to = &sums.at(view)[(band * moved[band].count + row) * spec_.raw.columns +
                                   spec_.sampling.first_column];
        for (float const value : corrected_.row(raw, moved[band], row)) *to++ += share * value;
      }
    });
  }

  ViewSource& source_;
  CorrectedRows const& corrected_;
  FilterSpec spec_;
  std::span<HelixView const> views_;
  Stretch stretch_;
  int above_ = 0;
};

/// How much of two profiles' variation is not shared, once `later` has been moved on by some rows.
class Misfit {
 public:
  void add(Profile const& earlier, Profile const& later, double rows) {
    std::vector<std::array<double, 2>> pairs;
    std::array<double, 2> sums{};
    for (int row = 0; row < std::ssize(later); ++row) {
      auto const low = static_cast<int>(std::floor(row + rows));
      if (low < 0 || low + 1 >= std::ssize(earlier)) continue;
      pairs.push_back({std::lerp(earlier[low], earlier[low + 1], row + rows - low), later[row]});
      sums = {sums[0] + pairs.back()[0], sums[1] + pairs.back()[1]};
    }
    for (auto [a, b] : pairs) {
      a -= sums[0] / std::ssize(pairs);
      b -= sums[1] / std::ssize(pairs);
      unshared_ += (a - b) * (a - b);
      all_ += a * a + b * b;
    }
    compared_ += pairs.size();
  }

  /// 1 where they have nothing in common, or too few rows to tell.
  double share() const { return all_ > 1e-12 && compared_ >= 32 ? unshared_ / all_ : 1; }

 private:
  double unshared_ = 0;
  double all_ = 0;
  std::size_t compared_ = 0;
};

}  // namespace

ScanVerdict judge_helix(ViewSource& source, ScanQuestion const& question,
                        std::span<HelixView const> views) {
  ScanQuestion about_values = question;
  about_values.angles_rad.assign(views.size(), 0);
  about_values.angles = AngleTrust::kStated;
  about_values.axis = 0;
  ScanVerdict verdict = judge_scan(source, about_values);
  verdict.angles_fit = question.angles != AngleTrust::kMissing;

  std::vector<Stretch> const stretches = stretches_of(views, rows_of(question.spec.sampling).count);
  if (question.axis && stretches.front().arc_rad < to_radians(300)) return verdict;
  FilterSpec as_stored = question.spec;
  as_stored.corrections.minus_log = false;
  CorrectedRows const corrected(source, as_stored);
  std::vector<ScanVerdict> found;
  verdict.empty = !question.axis;
  for (Stretch const& stretch : stretches) {
    LevelStretch level(source, corrected, question.spec, views, stretch);
    auto const angles = question.angles_rad.begin();
    ScanQuestion part{.spec = level.spec(),
                      .angles_rad = {angles + stretch.first, angles + stretch.end},
                      .axis = question.axis};
    part.spec.corrections.minus_log = verdict.values != ValueKind::kAttenuation;
    ScanVerdict const one = judge_scan(level, part);
    verdict.offset |= one.offset;
    verdict.empty &= one.empty;
    if (!one.empty || verdict.empty) verdict.axis = one.axis;
    if (one.axis.axis || question.axis) found.push_back(one);
    if (found.size() == kEnoughAxes) break;
  }
  if (found.empty()) return verdict;
  // The middle one of three, and the surer of two.
  if (found.size() == kEnoughAxes) {
    std::ranges::sort(found, {}, [](ScanVerdict const& one) { return one.axis.axis; });
    found = {found[1]};
  }
  verdict.axis =
      std::ranges::max(found, {}, [](ScanVerdict const& one) { return one.axis.confidence; }).axis;
  return verdict;
}

// In a parallel beam, the sum along a row is its slice's mass, whatever the angle.
bool heights_are_reversed(ViewSource& source, FilterSpec const& spec,
                          std::span<HelixView const> views) {
  std::array const crop{rows_of(spec.sampling)};
  int const rows = crop[0].count;
  std::vector<std::array<std::size_t, 2>> pairs;
  std::map<std::size_t, Profile> masses;
  for (std::size_t const view : spread_indices(views.size(), kComparedPairs)) {
    auto const misplaced = [&](HelixView const& other) {
      double const apart = std::abs(other.height - views[view].height);
      return apart < 1 ? rows : std::abs(apart - rows / 3.0);
    };
    std::size_t const other = std::ranges::min_element(views, {}, misplaced) - views.begin();
    if (misplaced(views[other]) >= rows * 2 / 3.0) continue;
    pairs.push_back({view, other});
    masses[view] = masses[other] = Profile(rows);
  }
  if (pairs.empty()) return false;
  std::vector<std::size_t> wanted;
  wanted.reserve(masses.size());
  for (auto const& [view, mass] : masses) wanted.push_back(view);
  CorrectedRows const corrected(source, spec);
  source.read(wanted, crop, [&](std::size_t view, std::size_t, void const* raw) {
    for (int row = 0; row < rows; ++row) {
      Profile const values = corrected.row(raw, crop[0], row);
      masses.at(view)[row] = std::accumulate(values.begin(), values.end(), 0.0f);
    }
  });
  Misfit as_said;
  Misfit reversed;
  for (auto const [view, other] : pairs) {
    double const rise = views[other].height - views[view].height;
    as_said.add(masses[view], masses[other], rise);
    reversed.add(masses[view], masses[other], -rise);
  }
  return reversed.share() < 0.1 && as_said.share() > 0.1 + 4 * reversed.share();
}

}  // namespace halfturn
