#include "pipeline/steering/motion/view_shifts.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "pipeline/compute/kernels/storage_type.h"
#include "pipeline/core/cholesky.h"
#include "pipeline/steering/motion/robust.h"

namespace halfturn {
namespace {

using Sums = MatchSums<2>;
using Pair = std::array<double, 2>;

constexpr int kBands = 4;
constexpr int kSegments = 8;
constexpr int kCoarseColumns = 32;
constexpr int kCoarseReach = 6;
constexpr int kResultsOfAView = std::max<int>(kBands * kSegments * sizeof(Sums) / sizeof(float),
                                              (2 * kCoarseReach + 1) * (2 * kCoarseReach + 1));
/// A whole shift must leave this share of the misses or less to be taken.
constexpr float kClearlyBetter = 0.9f;
constexpr int kMostSteps = 8;
/// The errors of neighbouring views are alike, so a half-turn counts as so many trials.
constexpr double kIndependentViews = 6;

int factor_for(int columns) {
  if (columns <= 512) return 2;
  return columns <= 1024 ? 4 : 8;
}

/// The furthest that any goes up or down.
int whole_rows_of(std::span<ViewShift const> shifts) {
  float most = 0;
  for (ViewShift const& shift : shifts) most = std::fmax(most, std::abs(shift.rows));
  return static_cast<int>(most);
}

struct ViewStep {
  Pair step{};
  Pair variance{};
  double size = 0;  ///< The step's square, in the directions that the view shows.
};

/// `play` is the square of the shift by which a tile may disagree at little cost.
ViewStep step_of(std::span<Sums const> tiles, double play) {
  std::vector<double> misses;
  misses.reserve(tiles.size());
  for (Sums const& tile : tiles) {
    if (tile.count > 0) misses.push_back(tile.squares / tile.count);
  }
  double const usual = quantile(std::move(misses), 0.5) + 1e-30;
  struct Segment {
    std::array<double, 3> normal{};
    Pair pull{};
  };
  std::array<Segment, kSegments + 1> segments{};
  Segment& all = segments.back();
  for (std::size_t i = 0; i < tiles.size(); ++i) {
    Sums const& tile = tiles[i];
    if (tile.count == 0) continue;
    double const texture = std::max(tile.normal[0] + tile.normal[2], 0.0f);
    double const weight = 1 / (usual + (tile.squares + play * texture) / tile.count);
    for (Segment* segment : {&segments[i % kSegments], &all}) {
      for (int k = 0; k < 3; ++k) segment->normal[k] += weight * tile.normal[k];
      for (int k = 0; k < 2; ++k) segment->pull[k] += weight * tile.pull[k];
    }
  }
  double const texture = all.normal[0] + all.normal[2];
  double const down = std::max(all.normal[0], 0.0) + 0.01 * texture;
  double const across = std::max(all.normal[2], 0.0) + 0.01 * texture;
  double const determinant = down * across - all.normal[1] * all.normal[1];
  if (texture <= 0 || determinant <= 0) return {};
  auto const solve = [&](Pair pull) {
    return Pair{(across * pull[0] - all.normal[1] * pull[1]) / determinant,
                (down * pull[1] - all.normal[1] * pull[0]) / determinant};
  };
  ViewStep result{solve(all.pull)};
  auto const [rows, columns] = result.step;
  result.size = (rows * all.pull[0] + columns * all.pull[1]) / texture;
  for (auto const& [normal, pull] : std::span(segments).first(kSegments)) {
    Pair const own = solve({pull[0] - normal[0] * rows - normal[1] * columns,
                            pull[1] - normal[1] * rows - normal[2] * columns});
    for (int k = 0; k < 2; ++k) result.variance[k] += own[k] * own[k];
  }
  return result;
}

/// The share of a measured mean square that noise of that variance does not account for.
double real_share(double square, double variance) {
  return square > variance ? 1 - variance / square : 0;
}

/// A sample that deforms gives each view a shift that depends on which features it happens to show.
/// Parts of a view then disagree, where under runout they agree. `variance` is of one view's shift.
void keep_what_is_sure(ViewMotion& motion, Pair variance) {
  Vec3 const move = motion.move();
  double const pixel = length(motion.senses.front().columns);
  auto const sure = [&](double part, int axis) {
    return part * real_share(part * part * pixel * pixel, 9 * variance[axis] / kIndependentViews);
  };
  Vec3 const kept{sure(move.x, 1), sure(move.y, 1), sure(move.z, 0)};
  Pair squares{};
  for (std::size_t i = 0; i < motion.shifts.size(); ++i) {
    ViewShift const steady = motion.senses[i].of(move);
    ViewShift& shift = motion.shifts[i];
    shift = {shift.rows - steady.rows, shift.columns - steady.columns};
    squares[0] += shift.rows * shift.rows / std::ssize(motion.shifts);
    squares[1] += shift.columns * shift.columns / std::ssize(motion.shifts);
  }
  Pair const shares{real_share(squares[0], 3 * variance[0]),
                    real_share(squares[1], 3 * variance[1])};
  for (std::size_t i = 0; i < motion.shifts.size(); ++i) {
    ViewShift const steady = motion.senses[i].of(kept);
    ViewShift& shift = motion.shifts[i];
    shift = {static_cast<float>(steady.rows + shares[0] * shift.rows),
             static_cast<float>(steady.columns + shares[1] * shift.columns)};
  }
  motion.doubt = std::sqrt(shares[0] * variance[0] + shares[1] * variance[1]);
}

}  // namespace

Vec3 fit_move(std::span<ViewSense const> senses, std::span<ViewShift const> shifts) {
  std::vector<double> normal(9);
  std::vector<double> pull(3);
  auto const add = [&](Vec3 sense, double shift) {
    std::array const terms{sense.x, sense.y, sense.z};
    for (int k = 0; k < 9; ++k) normal[k] += terms[k / 3] * terms[k % 3];
    for (int k = 0; k < 3; ++k) pull[k] += terms[k] * shift;
  };
  for (std::size_t i = 0; i < shifts.size(); ++i) {
    add(senses[i].rows, shifts[i].rows);
    add(senses[i].columns, shifts[i].columns);
  }
  std::vector<double> const move = Cholesky(normal, 3).solve(pull);
  return {move[0], move[1], move[2]};
}

double ViewMotion::rms() const {
  double squares = 0;
  for (auto const [rows, columns] : shifts) squares += rows * rows + columns * columns;
  return std::sqrt(squares / std::max<double>(shifts.size(), 1));
}

ViewMatcher::ViewMatcher(MonitorQueues& queues, Sampling const& whole, int views)
    : queues_(queues), whole_(whole), factor_(factor_for(whole.columns)) {
  reserve(views);
}

void ViewMatcher::reserve(int views) {
  if (views <= most_views_) return;
  views += views / 16 + 2;
  levels_.clear();
  memory_.clear();
  int const columns = std::max(whole_.columns / factor_, 1);
  int halvings = 0;
  while (columns >> halvings > kCoarseColumns) ++halvings;
  Banding banding(queues_, whole_,
                  {.rows_in_a_slice = factor_,
                   .slices = std::max(whole_.rows / factor_, 1),
                   .rim = ((kCoarseReach + 1) << halvings) + kMostSteps + 2,
                   .halvings = halvings});
  for (Banding::Part const& part : banding.parts) {
    Backend& backend = *queues_[part.shard].backend;
    auto const count = static_cast<std::size_t>(views);
    memory_.push_back({{backend, count},
                       {backend, count * kResultsOfAView},
                       {backend, count * kResultsOfAView, halfturn::Memory::kPinned}});
  }
  for (int level = 0; level <= halvings; ++level) {
    levels_.push_back(
        {{queues_, banding, views, columns >> level}, {queues_, banding, views, columns >> level}});
    banding = banding.halved(std::max(banding.slices / 2, 1));
  }
  most_views_ = views;
}

void ViewMatcher::make_thumbnails(Difference const& difference) {
  for (auto& [after, before] : levels_) {
    after.set_rows(difference.table(0).count);
    before.set_rows(difference.table(0).count);
  }
  auto const& [after, before] = levels_.front();
  after.prepare();
  before.prepare();
  for (std::size_t part = 0; part < after.parts(); ++part) {
    MonitorQueue const& lane = after.lane(part);
    PairTable const& table = difference.table(after.part(part).shard);
    SliceRange const made = after.part(part).made;
    ViewBinning const binning{made.first * factor_ - lane.rows_in(whole_).first, factor_, factor_,
                              true};
    Cells const later = after.cut(part, made);
    Cells const earlier = before.cut(part, made);
    with_storage_type(table.layout.precision, [&]<class T>(T) {
      lane.queue->map({table.count, ceil_div(made.count(), kGroupRows), later.shape.columns},
                      MakeThumbnails<T>{table, binning, later, earlier});
    });
    for (std::size_t i = 1; i < levels_.size(); ++i) {
      for (auto const side : {&Level::after, &Level::before}) {
        Cells const coarse = (levels_[i].*side)[part].held;
        lane.queue->map(coarse.shape, HalveThumbnails{(levels_[i - 1].*side)[part].held, coarse});
      }
    }
  }
  for (Level& level : levels_) {
    level.after.add_up(1);
    level.before.add_up(1);
  }
}

/// Has `enqueue` give each part's `count` results under these shifts, and adds them up.
template <class T, class Enqueue>
std::vector<T> ViewMatcher::ask_parts(std::span<ViewShift const> shifts, std::size_t count,
                                      Enqueue enqueue) {
  std::vector<T const*> lists;
  for (std::size_t part = 0; part < memory_.size(); ++part) {
    auto const& [sent, results, pinned] = memory_[part];
    Queue& queue = *levels_.front().after.lane(part).queue;
    std::memcpy(pinned.data(), shifts.data(), shifts.size_bytes());
    queue.copy(sent.data(), pinned.data(), shifts.size_bytes());
    enqueue(part, queue, sent.data(), reinterpret_cast<T*>(results.data()));
    queue.copy(pinned.data(), results.data(), count * sizeof(T));
    lists.push_back(reinterpret_cast<T const*>(pinned.data()));
  }
  return queues_.add_up<T>(lists, count);
}

void ViewMatcher::search(Level& level, int reach, std::vector<ViewShift>& shifts) {
  auto const [rows, views, columns] = level.after.shape();
  Extent3 const trials{views, 2 * std::min(reach, rows / 3) + 1,
                       2 * std::min(reach, columns / 4) + 1};
  int const stride = 1 + static_cast<int>(std::sqrt(rows * columns / 2000.0));
  level.before.widen(whole_rows_of(shifts) + trials.rows / 2);
  std::vector<float> const all = ask_parts<float>(
      shifts, trials.count(), [&](std::size_t part, Queue& queue, ViewShift* sent, float* misses) {
        TryShifts const kernel{
            level.after[part], level.before[part], sent, stride, {misses, trials}};
        queue.fill_zero(misses, trials.count() * sizeof(float));
        queue.map(kernel.extent(), kernel);
      });

  int const count = trials.rows * trials.columns;
  std::array<std::vector<double>, 2> found;
  for (int view = 0; view < views; ++view) {
    float const* const misses = all.data() + view * count;
    float least = kClearlyBetter * misses[count / 2];
    std::array<int, 2> best{};
    for (int k = 0; k < count; ++k) {
      std::array const step{k / trials.columns - trials.rows / 2,
                            k % trials.columns - trials.columns / 2};
      // Of shifts that fit alike, as along a column, the shortest wins.
      float const miss = misses[k] * (1 + 0.02f * (std::abs(step[0]) + std::abs(step[1])));
      if (miss >= least) continue;
      least = miss;
      best = step;
    }
    found[0].push_back(shifts[view].rows + best[0]);
    found[1].push_back(shifts[view].columns + best[1]);
  }
  // A median keeps a step, and drops a view that has matched by chance.
  for (int view = 0; view < views; ++view) {
    auto const median = [&](std::vector<double> const& all) {
      return static_cast<float>(quantile(
          {all.begin() + std::max(view - 2, 0), all.begin() + std::min(view + 3, views)}, 0.5));
    };
    shifts[view] = {median(found[0]), median(found[1])};
  }
}

std::vector<Sums> ViewMatcher::sum_tiles(std::span<ViewShift const> shifts) {
  Level& level = levels_.front();
  Extent3 const shape = level.after.shape();
  Extent3 const tiles{shape.rows, kBands, kSegments};
  level.before.widen(whole_rows_of(shifts) + 2);
  return ask_parts<Sums>(shifts, tiles.count(),
                         [&](std::size_t part, Queue& queue, ViewShift* sent, Sums* sums) {
                           queue.fill_zero(sums, tiles.count() * sizeof(Sums));
                           queue.map({shape.rows, kBands, shape.columns},
                                     MatchThumbnails{level.after[part], level.before[part], sent,
                                                     ceil_div(shape.slices, 96), tiles, sums});
                         });
}

ViewMotion ViewMatcher::match(Difference const& difference, std::vector<ViewSense> senses) {
  int const views = difference.table(0).count;
  reserve(views);
  make_thumbnails(difference);
  ViewMotion motion{std::move(senses), std::vector<ViewShift>(views)};
  auto const scale = [&](float factor) {
    for (ViewShift& shift : motion.shifts) shift = {factor * shift.rows, factor * shift.columns};
  };
  for (auto level = levels_.rbegin(); level != levels_.rend(); ++level) {
    scale(2);
    search(*level, level == levels_.rbegin() ? kCoarseReach : 1, motion.shifts);
  }

  std::array<std::vector<double>, 2> variances;
  for (int round = 0; round < kMostSteps; ++round) {
    std::vector<Sums> const tiles = sum_tiles(motion.shifts);
    double size = 0;
    variances = {};
    for (int view = 0; view < views; ++view) {
      ViewStep const step =
          step_of(std::span(tiles).subspan(view * kBands * kSegments, kBands * kSegments),
                  round == 0 ? 0.25 : 0.02);
      motion.shifts[view].rows += static_cast<float>(std::clamp(step.step[0], -1.0, 1.0));
      motion.shifts[view].columns += static_cast<float>(std::clamp(step.step[1], -1.0, 1.0));
      for (int k = 0; k < 2; ++k) variances[k].push_back(step.variance[k] * factor_ * factor_);
      size += step.size / views;
    }
    if (size < 0.01 * 0.01) break;
  }
  scale(static_cast<float>(factor_));
  keep_what_is_sure(motion, {quantile(variances[0], 0.7), quantile(variances[1], 0.7)});
  return motion;
}

}  // namespace halfturn
