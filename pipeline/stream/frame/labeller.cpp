#include "pipeline/stream/frame/labeller.h"

#include <algorithm>
#include <limits>

#include "pipeline/core/error.h"

namespace halfturn {
namespace {

constexpr std::size_t kMaxDeclarations = 64;
constexpr std::uint64_t kMaxDeclaredFrames = 1'000'000;
constexpr std::size_t kRememberedPasses = 8;

/// Frames get lost at the end of a series too.
bool as_good_as_whole(std::uint64_t count, std::uint64_t left) {
  return left <= std::max<std::uint64_t>(1, count / 10);
}

}  // namespace

/// The frames between two restarts of the sender's counter.
struct Labeller::Run {
  std::uint64_t index = 0;
  std::uint64_t position = 0;  ///< In the plan, of its first frame.
  std::optional<std::uint64_t> first;
  bool first_is_guess = false;  ///< It is only the lowest number so far.
  std::optional<std::uint64_t> highest;
  std::deque<Declared> declared;
  std::uint64_t forgotten = 0;  ///< The frames of those that were dropped from `declared`.

  bool for_all_lanes = false;  ///< It began with a start or a call, and not on one lane.
  SocketState const* started_by = nullptr;
  bool ended = false;
  bool renumbered = false;
  std::optional<std::int64_t> scan;
  std::optional<std::int64_t> earlier_scan;
  std::optional<PlannedAngles> angles;

  /// How many declared frames have a lower number. They take no place in the plan or the scan.
  std::uint64_t declared_before(std::uint64_t number) const {
    std::uint64_t frames = forgotten;
    for (Declared const& some : declared) {
      if (number > some.first) frames += std::min(some.count, number - some.first);
    }
    return frames;
  }

  std::uint64_t left_of(Declared const& some) const {
    return *highest < some.first ? some.count
                                 : some.count - 1 - std::min(some.count - 1, *highest - some.first);
  }

  /// Absent before the plan's first frame.
  std::optional<std::uint64_t> position_of(std::uint64_t number) const {
    if (!first || number < *first) return std::nullopt;
    std::uint64_t const skipped = declared_before(number) - declared_before(*first);
    return position + (number - *first) - std::min(skipped, number - *first);
  }
};

Labeller::Labeller(int reorder_horizon)
    : horizon_(reorder_horizon), run_(std::make_shared<Run>()) {}

void Labeller::set_plan(ScanPlan plan, std::optional<std::uint64_t> first_frame) {
  std::scoped_lock const lock(mutex_);
  plan_ = std::move(plan);
  // A start may have announced the number of the next frame.
  bool const announced = !first_frame && !first_frame_ && !run_->highest;
  first_frame_ = first_frame;
  pending_.clear();
  run_ = std::make_shared<Run>(Run{.index = run_->index + 1,
                                   .first = announced ? run_->first : first_frame,
                                   .for_all_lanes = true,
                                   .angles = run_->angles});
}

void Labeller::set_table(AngleTable table) {
  std::scoped_lock const lock(mutex_);
  table_ = std::move(table);
}

void Labeller::declare(FrameType type, std::uint64_t count) {
  if (type == FrameType::kProjection || count == 0 || count > kMaxDeclaredFrames) {
    fail(ErrorCode::kInvalidArgument, "the next 1 to {} frames can be declared as darks or flats",
         kMaxDeclaredFrames);
  }
  std::scoped_lock const lock(mutex_);
  auto const open = std::ranges::count_if(
      run_->declared, [&](Declared const& some) { return run_->left_of(some) > 0; });
  if (pending_.size() + open >= kMaxDeclarations) {
    fail(ErrorCode::kResourceExhausted, "{} series of darks and flats are declared already",
         kMaxDeclarations);
  }
  pending_.push_back({type, count});
}

Labeller::State Labeller::state() const {
  std::scoped_lock const lock(mutex_);
  State state{plan_.text(), table_.size()};
  for (Declared const& some : pending_) state.pending_frames += some.count;
  for (Declared const& some : run_->declared) state.pending_frames += run_->left_of(some);
  return state;
}

/// Where the plan goes on after a run: with the next step if one has just been completed, as with a
/// series for each type, and otherwise from the top.
std::uint64_t Labeller::position_after(Run const& run) const {
  if (plan_.empty()) return 0;
  std::uint64_t const next = run.position_of(*run.highest + 1).value_or(run.position);
  if (next == run.position) return next;
  ScanPlan::Place const last = plan_.place(next - 1);
  if (last.count == 0 || !as_good_as_whole(last.count, last.left)) return 0;
  return (next + last.left) % plan_.length().value_or(std::numeric_limits<std::uint64_t>::max());
}

void Labeller::begin_run() {
  Run const& old = *run_;
  if (!old.highest) return;
  std::vector<Declared> carried;
  for (Declared const& some : old.declared) {
    std::uint64_t const left = old.left_of(some);
    if (left == some.count || !as_good_as_whole(some.count, left)) {
      carried.push_back({some.type, left});
    }
  }
  pending_.insert(pending_.begin(), carried.begin(), carried.end());
  run_ = std::make_shared<Run>(Run{.index = old.index + 1, .position = position_after(old)});
}

bool Labeller::start(ScanStart const& start, SocketState const& lane) {
  std::scoped_lock const lock(mutex_);
  if (start.scan && start.scan == run_->scan && !run_->ended && run_->started_by != nullptr &&
      run_->started_by != &lane) {
    return false;
  }
  auto const earlier = run_->scan;
  begin_run();
  run_->for_all_lanes = true;
  run_->started_by = &lane;
  run_->ended = false;
  run_->scan = start.scan;
  if (earlier != start.scan) run_->earlier_scan = earlier;
  run_->angles = start.angles;
  if (!first_frame_) run_->first = start.first_frame;
  bool const references = run_->position > 0 && !plan_.empty() &&
                          plan_.place(run_->position).type != FrameType::kProjection;
  return pending_.empty() && !references;
}

ScanEnd Labeller::end(ScanEnd end) {
  std::scoped_lock const lock(mutex_);
  run_->ended = true;
  if (run_->renumbered) end.last_frame.reset();
  return end;
}

bool Labeller::restarts(FrameHeader const& header, SocketState const& lane) const {
  if (!lane.lowest_) return false;
  if (Run const& run = *lane.run_; header.scan && run.scan) {
    if (header.scan != run.scan) return true;
    // A sender that announces its series and their first numbers does not restart unannounced.
    if (run.started_by != nullptr && !run.first_is_guess) return false;
  }
  if (header.number > lane.highest_) return false;
  if (lane.highest_ - header.number > horizon_) return true;
  if (header.number != *lane.lowest_) return false;
  if (lane.highest_ > header.number) return true;
  // After a series of one frame, the same number again is no duplicate.
  return !plan_.empty() && plan_.place(lane.run_->position).count == 1;
}

Labeller::Run& Labeller::enter(FrameHeader const& header, SocketState& lane) {
  std::uint64_t const number = header.number;
  bool const restarted = restarts(header, lane);
  if (restarted && lane.run_ == run_) begin_run();
  if (lane.run_ != run_ && (restarted || run_->for_all_lanes || !lane.run_)) {
    lane = {};
    lane.run_ = run_;
  }
  lane.lowest_ = std::min(lane.lowest_.value_or(number), number);
  lane.highest_ = std::max(lane.highest_, number);

  Run& run = *lane.run_;
  if (header.scan) run.scan = header.scan;
  if (!run.first && first_frame_ && number - *first_frame_ <= horizon_) run.first = first_frame_;
  run.first_is_guess |= !run.first;
  if (run.first_is_guess) run.first = std::min(run.first.value_or(number), number);
  if (run.highest && number <= *run.highest) return run;

  // Declared frames begin with the run if it is new, so that a lost first one shifts nothing.
  std::uint64_t next = run.highest || number - *run.first > horizon_ ? number : *run.first;
  run.highest = number;
  if (&run != run_.get()) return run;
  for (Declared some : std::exchange(pending_, {})) {
    if (!run.declared.empty()) {
      next = std::max(next, run.declared.back().first + run.declared.back().count);
    }
    some.first = next;
    run.declared.push_back(some);
  }
  for (; run.declared.size() > 2 * kMaxDeclarations; run.declared.pop_front()) {
    run.forgotten += run.declared.front().count;
    if (run.declared.front().first >= *run.first) *run.first += run.declared.front().count;
  }
  return run;
}

void Labeller::label(FrameHeader& header, SocketState& lane, bool planned_angles) {
  std::scoped_lock const lock(mutex_);
  if (header.scan && header.scan == run_->earlier_scan) return;  // A stray, which will be stale.
  // References that say what they are may count apart, which must not look like a restart.
  bool const awaited =
      !pending_.empty() || std::ranges::any_of(run_->declared, [&](auto const& some) {
        return run_->left_of(some) > 0;
      });
  if (header.is_reference() && plan_.empty() && !awaited) return;
  Run& run = enter(header, lane);
  std::uint64_t const number = header.number;
  auto const declared = std::ranges::find_if(run.declared, [&](Declared const& some) {
    return number >= some.first && number - some.first < some.count;
  });
  std::optional<ScanPlan::Place> place;
  if (declared != run.declared.end()) {
    place = {.type = declared->type, .number = number - declared->first};
  } else if (auto const position = run.position_of(number); position && !plan_.empty()) {
    place = plan_.place(*position);
    if (header.type.value_or(place->type) != place->type) place.reset();
  } else if (!header.is_reference()) {
    std::uint64_t const skipped = first_frame_.value_or(0) + run.declared_before(number);
    if (number >= skipped) header.number -= skipped;
  }
  if (place) {
    header.type = place->type;
    header.number = place->number;
    if (place->type != FrameType::kProjection) {
      header.scan.reset();
      header.angle_deg.reset();
    }
  }
  run.renumbered |= header.number != number;
  if (!header.is_reference()) {
    add_angle(header, run, place ? place->scan : 0, planned_angles);
  }
}

/// Each pass through a plan that ends, or through a table, is a scan of its own.
void Labeller::add_angle(FrameHeader& header, Run const& run, std::uint64_t plan_pass,
                         bool planned_angles) {
  std::uint64_t table_pass = 0;
  bool const from_table = !header.angle_deg && !table_.empty();
  if (from_table) {
    header.angle_deg = table_.angle_deg(header.number);
    table_pass = table_.scan_of(header.number);
  } else if (!header.angle_deg && run.angles && planned_angles) {
    header.angle_deg =
        run.angles->start_deg + static_cast<double>(header.number) * run.angles->step_deg;
  }
  if (header.scan && plan_pass == 0 && table_pass == 0) {
    last_label_ = *header.scan;
  } else if (from_table || plan_.length()) {
    header.scan = scan_label({header.scan, run.index, plan_pass, table_pass});
  }
}

std::int64_t Labeller::scan_label(Pass const& pass) {
  for (auto const& [known, label] : labels_) {
    if (known == pass) return label;
  }
  if (labels_.size() == kRememberedPasses) labels_.pop_front();
  last_label_ = static_cast<std::int64_t>(static_cast<std::uint64_t>(last_label_) + 1);
  return labels_.emplace_back(pass, last_label_).second;
}

}  // namespace halfturn
