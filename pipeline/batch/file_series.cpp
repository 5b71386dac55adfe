#include "pipeline/batch/file_series.h"

#include <algorithm>
#include <set>
#include <utility>

#include "pipeline/batch/file_geometry.h"
#include "pipeline/batch/file_job.h"
#include "pipeline/core/error.h"
#include "pipeline/io/scans/frame_selection.h"
#include "pipeline/io/series_writer.h"

namespace halfturn {
namespace {

/// Half-turns of one scan that have the same references.
struct Stage {
  ProjectionRange scan;
  std::vector<int> references;
  std::vector<ProjectionRange> windows;
};

class SeriesReconstruction {
 public:
  SeriesReconstruction(std::span<Backend* const> backends, SeriesJob const& series,
                       std::stop_token stop)
      : backends_(backends), series_(series), job_(series.job), stop_(std::move(stop)) {
    // Each scan would tell the same again.
    job_.on_note = [this](std::string const& note) {
      if (series_.job.on_note && told_.insert(note).second) series_.job.on_note(note);
    };
    job_.on_progress = nullptr;
  }

  SeriesResult run(ScanReader const& first) {
    if (has_file()) require_series_output(job_.output, job_.encoding.compression, job_.if_exists);
    int const times = series_.open_time ? first.info().times : 1;
    try {
      for (int time = 0; time < times; ++time) {
        auto const opened = time > 0 ? series_.open_time(time) : nullptr;
        add_scans(opened ? *opened : first, times - time);
      }
    } catch (Error const& error) {
      if (!writer_ || writer_->volumes() == 0) throw;
      writer_->close();
      fail(error.code(), "{}; {} has the {} volumes before that",
           error.code() == ErrorCode::kCancelled ? "interrupted" : error.what(),
           job_.output.string(), writer_->volumes());
    }
    if (!has_file()) return {};
    writer_->close();
    return {writer_->description(), writer_->volumes(), writer_->clipped()};
  }

 private:
  bool has_file() const { return job_.share.index == 0; }

  /// A scan with only these of its references, or with all where flats are interpolated.
  std::unique_ptr<FrameSelection> with_references(ScanReader const& scan,
                                                  std::vector<int> const& references) const {
    auto part = std::make_unique<FrameSelection>(scan, [&](int frame) {
      return job_.settings.flat_linear ||
             scan.info().frames[frame].type == FrameType::kProjection ||
             std::ranges::binary_search(references, frame);
    });
    if (angle_scale_) part->settle_angles(*angle_scale_);
    return part;
  }

  FileJob job_for(ProjectionRange range) const {
    FileJob job = job_;
    job.start_projection = range.first;
    job.end_projection = range.end;
    return job;
  }

  /// What the first scan turns out to be holds for all, since they must share one shape and unit.
  void settle_kind(ScanReader const& scan, ProjectionRange first) {
    int const frame = scan.info().frames_of(FrameType::kProjection)[first.first];
    auto const part = with_references(scan, references_of(scan.info(), frame));
    JudgedScan const judged = prepared(*backends_.front(), *part, job_for(first));
    angle_scale_ = judged.verdict.angle_scale;
    axis_scan_ = 0;
    job_.settings = judged.job.settings;
    job_.states_minus_log = job_.states_scan_type = true;
  }

  std::vector<Stage> stages_of(ScanReader const& scan, ProjectionRange all) const {
    FrameSelection settled(scan, [](int) { return true; });
    settled.settle_angles(*angle_scale_);
    ScanInfo const& info = settled.info();
    std::vector<int> const frames = info.frames_of(FrameType::kProjection);
    std::vector<Stage> stages;
    for (ProjectionRange const one : split_into_scans(info, all)) {
      auto const windows = cut_half_turns(info, one, job_.settings, series_.step_views);
      for (int last = -1; ProjectionRange const window : windows) {
        // References can only have changed where there are some among the projections.
        bool const same =
            last >= 0 && frames[window.end - 1] - frames[last] == window.end - 1 - last;
        last = window.end - 1;
        if (!same) stages.push_back({one, references_of(info, frames[last])});
        stages.back().windows.push_back(window);
      }
      int const rest = one.end - (windows.empty() ? one.first : windows.back().end);
      if (rest > 1)
        job_.on_note(fmt::format(
            "the last {} views of a scan complete no half-turn, and are left out", rest));
    }
    return stages;
  }

  /// `times_left` counts this one.
  void add_scans(ScanReader const& scan, int times_left) {
    ProjectionRange const all = projection_range(scan.info(), job_);
    if (!angle_scale_) settle_kind(scan, split_into_scans(scan.info(), all).front());
    std::vector<Stage> const stages = stages_of(scan, all);
    if (stages.empty()) {
      fail(ErrorCode::kFailedPrecondition,
           "its {} views complete no half-turn: give a shorter --window-span or --window-views, or "
           "leave --time-resolved out",
           all.count());
    }
    expected_ = next_half_turn_;
    for (Stage const& stage : stages) expected_ += times_left * std::ssize(stage.windows);
    for (Stage const& stage : stages) {
      add_stage(scan, stage);
      if (&stage == &stages.back() || (&stage + 1)->scan != stage.scan) ++scan_;
    }
  }

  /// Where a later scan does not show its axis, that of the one before serves.
  JudgedScan judge(ScanReader const& scan, ProjectionRange range) {
    FileJob job = job_for(range);
    if (!series_.job.settings.finds_axis()) return prepared(*backends_.front(), scan, job);
    if (std::exchange(axis_scan_, scan_) != scan_) {
      job.settings.rotation_axis.reset();
      job.settings.axis_mode = AxisMode::kAuto;
      auto const axis = judge_file(*backends_.front(), scan, job).verdict.axis.axis;
      if (axis) job_.settings.rotation_axis = axis;
    }
    job.settings.rotation_axis = job_.settings.rotation_axis;
    job.settings.axis_mode = job.settings.rotation_axis ? AxisMode::kManual : AxisMode::kMiddle;
    return prepared(*backends_.front(), scan, job);
  }

  void add_stage(ScanReader const& scan, Stage const& stage) {
    auto const part = with_references(scan, stage.references);
    JudgedScan const judged = judge(*part, {stage.windows.front().first, stage.windows.back().end});
    std::int64_t const first = next_half_turn_;
    auto const open = [&](FileWindows::Volume const& volume) {
      if (!std::exchange(begun_, true)) begin(volume.description);
      miss_up_to(first + static_cast<std::int64_t>(volume.window));
      if (series_.on_volume) series_.on_volume(next_half_turn_, expected_);
      StoredFrame const& frame = judged.scan->info().frames[volume.views.front()];
      SeriesEntry const entry{
          .half_turn = next_half_turn_++,
          .time_s = frame.time_s,
          .first_frame = frame.number.value_or(stage.windows[volume.window].first),
          .first_angle_deg = frame.angle_deg,
          .coverage = volume.coverage,
          .scan = scan_,
          .views = std::ssize(volume.views),
          .rotation_axis = volume.description.rotation_axis};
      OpenOutput const next = [&] { return writer_->next_volume(entry); };
      return job_.wrap_output ? job_.wrap_output(volume.description, next) : next();
    };
    reconstruct_windows(backends_, *judged.scan, judged.job, {stage.windows, open}, stop_);
    miss_up_to(first + std::ssize(stage.windows));
  }

  void begin(VolumeDescription const& volume) {
    if (has_file()) writer_.emplace(job_.output, volume, job_.if_exists);
    job_.encoding.value_range = volume.value_range;
    job_.settings.slice_size = volume.shape.columns;  // An offset scan's would follow its axis.
  }

  void miss_up_to(std::int64_t half_turn) {
    if (half_turn == next_half_turn_) return;
    if (has_file()) writer_->add_missed(next_half_turn_, half_turn - next_half_turn_);
    next_half_turn_ = half_turn;
    job_.on_note("half-turns that have no view which can be used are listed as missed");
  }

  std::span<Backend* const> backends_;  ///< The first judges the scans.
  SeriesJob const& series_;
  FileJob job_;  ///< With all that earlier scans have settled.
  std::stop_token stop_;
  std::set<std::string> told_;
  std::optional<double> angle_scale_;
  bool begun_ = false;
  std::optional<SeriesWriter> writer_;
  std::int64_t scan_ = 0;
  std::int64_t axis_scan_ = -1;  ///< The last one in which the axis was looked for.
  std::int64_t next_half_turn_ = 0;
  std::int64_t expected_ = 0;
};

}  // namespace

SeriesResult reconstruct_series(std::span<Backend* const> backends, ScanReader const& scan,
                                SeriesJob const& job, std::stop_token const& stop) {
  return SeriesReconstruction(backends, job, stop).run(scan);
}

}  // namespace halfturn
