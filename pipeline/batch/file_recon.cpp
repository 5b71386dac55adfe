#include "pipeline/batch/file_recon.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <iterator>
#include <utility>

#include "pipeline/batch/band_reader.h"
#include "pipeline/batch/devices/shared_job.h"
#include "pipeline/batch/file_calibration.h"
#include "pipeline/batch/file_geometry.h"
#include "pipeline/batch/file_job.h"
#include "pipeline/batch/file_solver.h"
#include "pipeline/batch/file_windows.h"
#include "pipeline/batch/slab_writer.h"
#include "pipeline/batch/sweep_writer.h"
#include "pipeline/batch/tall/tall_scan.h"
#include "pipeline/batch/tall/view_lots.h"
#include "pipeline/core/error.h"
#include "pipeline/geometry/arc_weights.h"
#include "pipeline/settings/attributes.h"

namespace halfturn {
namespace {

/// Below this share of the half-turn, the pictures show it.
constexpr double kLeastQuietCoverage = 0.95;

int usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

ResolvedSettings encoded(ResolvedSettings settings, FileEncoding const& encoding) {
  settings.volume.dtype = encoding.levels.value_or(settings.volume.dtype);
  settings.volume.value_range = encoding.value_range;
  return settings;
}

class FileReconstruction {
 public:
  /// Without `windows`, all projections make the job's one output.
  FileReconstruction(Workbench& bench, ScanReader const& scan, FileJob const& job,
                     FileWindows const* windows, std::stop_token stop)
      : bench_(bench),
        scan_(scan),
        job_(job),
        windows_(windows),
        stop_(std::move(stop)),
        projections_(chosen_projections(scan.info(), job)),
        poses_(file_poses(scan.info(), job.settings, projections_)),
        tall_(tall_scan(scan.info(), job)),
        runs_(windows != nullptr
                  ? runs_of(scan.info(), projections_, windows->ranges)
                  : std::vector{ViewRun{0, 0, projections_.size(), job.start_projection}}),
        longest_(std::ranges::max(runs_, {}, &ViewRun::count)),
        settings_(encoded(resolve_file(job, scan.info(), longest_.of(poses_),
                                       bench.backend().info().default_precision, tall()),
                          job.encoding)),
        sweep_(file_sweep(job, settings_)),
        plan_(plan_file(bench.backend(), scan.info(), settings_, views(), usable_cores(),
                        {poses_, sweep_.beams, tall()}, job.limits)),
        references_(scan, job, plan_.filter, raw_first_rows()) {
    for (Pose const& pose : poses_) angles_rad_.push_back(pose.angle_rad);
    if (tall_) plan_lots();
    for (BandRequest const& request : view_requests()) views_to_read_ += request.frames.size();
    double const coverage = weigh(longest_).coverage;
    if (auto const needed = settings_.weighting.short_scan_rad;
        needed && !is_solver(plan_.volume.method)) {
      job_.note(
          fmt::format("a short scan, with Parker's weights: it covers {:.0f}% of the {:.1f} "
                      "degrees that it needs",
                      100 * coverage, to_degrees(*needed)));
    } else if (coverage < kLeastQuietCoverage) {
      job_.note(fmt::format("the angles cover only {:.0f}% of a {}", 100 * coverage,
                            settings_.weighting.whole_turn ? "turn" : "half-turn"));
    }
  }

  VolumeDescription first_volume() const { return describe(runs_.front()); }

  FileResult run() {
    Stopwatch watch;
    FileResult result{first_volume(), plan_, static_cast<int>(runs_.front().count)};
    result.trial_axes = sweep_.values;
    auto output = open_output(runs_.front());  // First, so that a refusal comes at once.
    FileTimes& times = result.times;
    Stages stages(*this, times);
    DrainOnExit const drain(stages.queue);
    times.setup_s = watch.lap();
    for (ViewRun const& run : runs_) {
      if (!output) output = open_output(run);
      if (tall_) {
        write_tall_slices(stages, *output);
      } else {
        write_slices(run, stages, *output);
      }
      stages.last_slab.wait();
      if (stages.writer) stages.writer->finish();
      times.slices_s += watch.lap();
      throw_if_stopped();
      std::exchange(output, nullptr)->commit();
      times.commit_s += watch.lap();
    }
    result.residuals = solver_log_.residuals();
    result.regularisation = solver_log_.regularisation();
    if (stages.writer) result.clipped = stages.writer->clipped();
    return result;
  }

 private:
  /// What all volumes are made with.
  struct Stages {
    Stages(FileReconstruction& job, FileTimes& times)
        : queue(job.bench_.queue()),
          reader(job.bench_, job.scan_, job.requests(), job.plan_.input, times),
          calibrations(job.references_.calibrate(job.bench_.backend(), reader, queue,
                                                 job.projections_.front(),
                                                 [&job] { job.throw_if_stopped(); })),
          held(job.bench_.backend().allocate(
              job.plan_.filter.layout().bytes() * job.plan_.held_views, Memory::kDevice)),
          chain(job.bench_.chain(job.plan_.filter, job.plan_.lot_views)),
          reconstructor(&job.bench_.reconstructor(job.plan_.volume)) {
      if (!job.job_.device_output) {
        writer.emplace(job.bench_, job.plan_, times,
                       [&job](std::size_t bytes) { job.advance(bytes); });
      }
      if (!job.plan_.filter.unfiltered) return;
      solver.emplace(job.bench_.backend(), job.plan_, held, job.job_.support,
                     job.solver_observer());
    }

    Queue& queue;
    BandReader reader;
    std::vector<Calibration> calibrations;
    Buffer held;  ///< One band of each view.
    Chain& chain;
    std::optional<FileSolverInput> solver;
    VolumeReconstructor* reconstructor;
    std::optional<SlabWriter> writer;  ///< Empty where the output is on the device.
    Fence last_slab;                   ///< Of such an output.
  };

  /// Of the volume that has the most.
  int views() const { return static_cast<int>(longest_.count); }

  ArcWeights weigh(ViewRun const& run) const {
    ArcWeights weights = settings_.weighting.weigh(run.of(angles_rad_));
    if (tall_) weights.coverage = tall_->helix.coverage;
    return weights;
  }

  TallScan const* tall() const { return tall_ ? &*tall_ : nullptr; }

  void plan_lots() {
    if (windows_ != nullptr) {
      fail(ErrorCode::kInvalidArgument,
           "time-resolved needs a sample that keeps its height: leave it out for one tall volume, "
           "or give rise-per-turn 0");
    }
    int const slab = plan_.slab_slices;
    if (first_slice() < end_slice()) {
      lots_ = lots_for(plan_, tall_->heights, settings_.beam.sampling,
                       {first_slice() / slab, ceil_div(end_slice(), slab)});
    }
    if (plan_.filter.needs_sinograms() && plan_.lot_views < views()) {
      job_.note(fmt::format("for lack of memory, sinograms are corrected {} views at a time",
                            plan_.lot_views));
    }
  }

  std::unique_ptr<VolumeWriter> open_output(ViewRun const& run) const {
    VolumeDescription const volume = describe(run);
    if (windows_ != nullptr) {
      return windows_->open({run.window, run.of(projections_), weigh(run).coverage, volume});
    }
    OpenOutput const open = [&] {
      return job_.sweep ? make_sweep_writer(job_.output, volume, sweep_.row, sweep_.values,
                                            job_.sweeps_lamino_angle, job_.sweep_name_offset)
                        : make_volume_writer(job_.output, volume, job_.if_exists);
    };
    return job_.wrap_output ? job_.wrap_output(volume, open) : open();
  }

  /// Where a share begins. Borders on whole slabs, where there are enough, cut no band in two.
  int share_start(int index) const {
    constexpr int kSlab = 64;
    std::int64_t const slices = plan_.volume.grid.shape.slices;
    int const unit = slices / job_.share.count >= kSlab ? kSlab : 1;
    auto const even = static_cast<int>(slices * index / job_.share.count);
    return index == job_.share.count ? even : (even + unit / 2) / unit * unit;
  }
  int first_slice() const { return share_start(job_.share.index); }
  int end_slice() const { return share_start(job_.share.index + 1); }
  int first_band() const { return first_slice() / plan_.band_slices(); }
  int end_band() const {
    return first_slice() == end_slice() ? first_band() : ceil_div(end_slice(), plan_.band_slices());
  }

  void throw_if_stopped() const {
    if (stop_.stop_requested()) fail(ErrorCode::kCancelled, "interrupted: nothing was written");
  }

  void advance(std::size_t bytes) {
    std::size_t const total =
        plan_.filter.raw.bytes() * views_to_read_ +
        runs_.size() * plan_.volume.slice_bytes() *
            std::max<std::size_t>(end_slice() - first_slice(), sweep_.values.size());
    std::size_t const done = bytes_done_ += bytes;
    if (job_.on_progress) {
      job_.on_progress(static_cast<std::int64_t>(done), static_cast<std::int64_t>(total));
    }
  }

  VolumeDescription describe(ViewRun const& run) const {
    auto const& frames = scan_.info().frames;
    VolumeOrigin origin{
        .units = settings_.unit,
        .rotation_axis = settings_.beam.axis_column,
        .voxel_size_um = settings_.voxel_size_um,
        .method = kMethodNames.at(static_cast<std::size_t>(plan_.volume.method)),
        .views = static_cast<std::int64_t>(run.count),
        .first_angle_deg = frames[run.of(projections_).front()].angle_deg,
        .last_angle_deg = frames[run.of(projections_).back()].angle_deg,
        .coverage = weigh(run).coverage,
        .darks = references_.darks(),
        .flats = references_.flats(),
        .more = {{"source", job_.source}, {"start_proj", std::int64_t{run.start_projection}}},
        .settings = job_.settings};
    if (tall_) origin.more.emplace_back("first_slice", std::int64_t{tall_->helix.first_slice});
    origin.settings.precision = settings_.filter.precision;
    std::ranges::copy(job_.attributes, std::back_inserter(origin.more));
    VolumeSpec const& spec = plan_.volume.spec;
    VolumeDescription volume =
        describe_volume(plan_.volume.grid.shape, spec.dtype, spec.value_range, origin);
    volume.first_number = job_.first_number;
    volume.compression = job_.encoding.compression;
    return volume;
  }

  Sampling sampling_of(int band) const {
    return settings_.beam.sampling.band(plan_.first_rows[band], plan_.filter.sampling.rows);
  }

  int raw_first_row(int band) const {
    return std::clamp(sampling_of(band).first_row - plan_.filter.halo_rows(), 0,
                      scan_.info().format.rows - plan_.filter.raw.rows);
  }

  std::vector<int> raw_first_rows() const {
    std::vector<int> rows(plan_.bands);
    for (int band = 0; band < plan_.bands; ++band) rows[band] = raw_first_row(band);
    return rows;
  }

  /// Every band's references come first, so that unusable ones are found before the long work.
  std::vector<BandRequest> requests() const {
    std::vector<BandRequest> all = references_.requests();
    std::ranges::copy(view_requests(), std::back_inserter(all));
    return all;
  }

  std::vector<BandRequest> view_requests() const {
    std::vector<BandRequest> all;
    all.reserve(lots_.size());
    for (ViewLot const& lot : lots_) {
      all.push_back(
          {ViewRun{0, lot.first, lot.count}.of(projections_), raw_first_row(0), plan_.filter.raw});
    }
    if (tall_) return all;
    std::vector<int> bands = FileSolverInput::sampled_bands(plan_);
    for (int band = first_band(); band < end_band(); ++band) bands.push_back(band);
    for (ViewRun const& run : runs_) {
      for (int const band : bands) {
        all.push_back({run.of(projections_), raw_first_row(band), plan_.filter.raw});
      }
    }
    return all;
  }

  /// Makes these slices of the output. Each of a sweep's is the volume's only one.
  void produce(Stages& stages, VolumeWriter& output, FilteredViews const& input, int first,
               int count) {
    throw_if_stopped();
    auto const make = [&](ArrayView voxels) {
      stages.reconstructor->run(input, job_.sweep ? 0 : first, voxels,
                                stages.solver ? &stages.solver->input() : nullptr);
    };
    if (stages.writer) {
      stages.writer->produce(stages.queue, output, first, count, make);
      return;
    }
    ArrayView const slab = job_.device_output->slices(first, count);
    make(slab);
    // No more is queued than can be waited for at a stop.
    std::exchange(stages.last_slab, stages.queue.fence()).wait();
    advance(slab.bytes());
  }

  void sweep(FilteredViews input, Stages& stages, VolumeWriter& output) {
    for (int i = 0; i < std::ssize(sweep_.beams); ++i) {
      input.beam = {input.beam.sampling, sweep_.beams[i].axis_column, sweep_.beams[i].geometry};
      produce(stages, output, input, i, 1);
    }
  }

  SolverObserver solver_observer() {
    return {[this] { throw_if_stopped(); },
            [this](SolverStep const& step) {
              solver_log_.add(step);
              if (!job_.on_iteration) return;
              job_.on_iteration(step.iteration + 1, solver_log_.residuals()[step.iteration],
                                solver_log_.slices_done() / plan_.volume.grid.shape.slices);
            }};
  }

  /// Brings one band of a volume's views into `slots`, ready to be reconstructed from.
  void filter_band(ViewRun const& run, int band, std::span<void* const> slots, Stages& stages) {
    stages.chain.move_to(raw_first_row(band), sampling_of(band).first_row);
    std::vector<FilterItem> items;
    stages.reader.take(stages.queue, [&](std::size_t view, std::span<ConstArrayView const> frames) {
      throw_if_stopped();
      items.clear();
      for (ConstArrayView const frame : frames) {
        items.push_back({.raw = frame.data,
                         .view = slots[view],
                         .pose = poses_[run.first + view],
                         .flats = references_.flats_of(projections_[run.first + view], band,
                                                       stages.calibrations)});
        ++view;
      }
      stages.chain.take_frames(
          references_.flats_of(projections_[run.first], band, stages.calibrations).earlier, items);
      advance(frames.size() * plan_.filter.raw.bytes());
    });
    stages.chain.finish(slots, slots, run.of(poses_));
    if (!stages.solver) return;
    stages.solver->take(stages.queue, sampling_of(band).first_row);
    if (FileSolverInput::filters(plan_)) stages.chain.filter(slots, run.of(poses_));
  }

  void write_slices(ViewRun const& run, Stages& stages, VolumeWriter& output) {
    if (stages.solver && &run != runs_.data()) {
      stages.reconstructor = &bench_.reconstructor(plan_.volume);
      solver_log_ = {};
    }
    ArcWeights const weights = weigh(run);
    FilteredViews input{settings_.beam, plan_.filter.precision};
    std::vector<void*> slots;
    for (std::size_t i = 0; i < run.count; ++i) {
      Pose const& pose = poses_[run.first + i];
      input.views.push_back(
          {slots.emplace_back(stages.held.data() + i * plan_.filter.layout().bytes()),
           pose.angle_rad, weights.weights_rad[i], pose.vectors});
    }
    for (std::size_t index = 0; int const band : FileSolverInput::sampled_bands(plan_)) {
      filter_band(run, band, slots, stages);
      stages.solver.value().sample(stages.queue, index++);
    }
    for (int band = first_band(), next_slice = first_slice(); band < end_band(); ++band) {
      filter_band(run, band, slots, stages);
      input.beam.sampling = sampling_of(band);
      if (job_.sweep) {
        sweep(input, stages, output);
        break;
      }
      int const end = std::min(plan_.first_slice_of(band) + plan_.band_slices(), end_slice());
      while (next_slice < end) {
        int const count = std::min(plan_.slab_slices, end - next_slice);
        produce(stages, output, input, next_slice, count);
        next_slice += count;
      }
    }
  }

  void write_tall_slices(Stages& stages, VolumeWriter& output) {
    FilteredViews all{settings_.beam, plan_.filter.precision, {}, tall_->helix};
    for (std::size_t i = 0; i < poses_.size(); ++i) {
      all.views.push_back({nullptr, poses_[i].angle_rad, 1, {}, tall_->heights[i]});
    }
    HeldLots held(lots_, std::move(all), stages.held.data(), [&](ViewLot const& lot, auto slots) {
      filter_band({0, lot.first, lot.count}, 0, slots, stages);
    });
    if (job_.sweep) {
      sweep(held.views_for(0), stages, output);
      return;
    }
    for (int first = first_slice(), end = 0; first < end_slice(); first = end) {
      int const slab = first / plan_.slab_slices;
      end = std::min((slab + 1) * plan_.slab_slices, end_slice());
      produce(stages, output, held.views_for(slab), first, end - first);
    }
  }

  Workbench& bench_;
  ScanReader const& scan_;
  FileJob const& job_;
  FileWindows const* windows_;
  std::stop_token stop_;
  std::vector<int> projections_;
  std::vector<Pose> poses_;
  std::optional<TallScan> tall_;
  std::vector<ViewRun> runs_;
  ViewRun longest_;
  ResolvedSettings settings_;
  FileSweep sweep_;
  FilePlan plan_;
  FileCalibration references_;
  std::vector<double> angles_rad_;
  std::vector<ViewLot> lots_;  ///< Of a tall scan.
  std::size_t views_to_read_ = 0;
  SolverLog solver_log_;
  std::atomic<std::size_t> bytes_done_ = 0;
};

}  // namespace

FileResult reconstruct_share(Workbench& bench, ScanReader const& scan, FileJob const& job,
                             FileWindows const* windows, std::stop_token const& stop) {
  return FileReconstruction(bench, scan, job, windows, stop).run();
}

VolumeDescription describe_prepared(Workbench& bench, ScanReader const& scan, FileJob const& job) {
  return FileReconstruction(bench, scan, job, nullptr, {}).first_volume();
}

}  // namespace halfturn
