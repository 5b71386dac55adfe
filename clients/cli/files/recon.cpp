#include <fmt/core.h>

#include <future>

#include "clients/cli/commands.h"
#include "clients/cli/files/many_scans.h"
#include "clients/cli/files/recon_series.h"
#include "clients/cli/files/stored_scan.h"
#include "clients/cli/interrupt.h"
#include "clients/cli/mpi_job.h"
#include "clients/cli/options.h"
#include "clients/cli/output_options.h"
#include "clients/cli/progress.h"
#include "clients/cli/tomocupy/flags.h"
#include "clients/cli/tomocupy/job.h"
#include "pipeline/batch/file_recon.h"
#include "pipeline/batch/stage_time.h"
#include "pipeline/cluster/shared_output.h"
#include "pipeline/core/error.h"
#include "pipeline/core/printable.h"
#include "pipeline/settings/table.h"

namespace halfturn::cli {
namespace {

Options own_options() {
  return {
      {.name = "--output",
       .value = "OUT",
       .help =
           "An .h5, .nxs or .tif file, a .zarr, or a folder for one TIFF a slice. {name} stands "
           "for the scan's. An earlier output is replaced."},
      {"--start-proj", "N", "The first projection to use, counted from 0.", "0"},
      {"--end-proj", "N", "The projection to stop before. -1 is the end.", "-1"},
      {.name = "--reconstruction-type",
       .help = "try writes one slice for each of many rotation axes, into the folder OUT. "
               "try_lamino does so for many laminography angles.",
       .fallback = "full",
       .choices = {"full", "try", "try_lamino"}},
      {"--center-search-width", "COLUMNS", "How far try goes to each side of the axis.", "50"},
      {"--center-search-step", "COLUMNS", "From one axis that try takes to the next.", "0.5"},
      {"--lamino-search-width", "DEGREES", "How far try_lamino goes to each side.", "5"},
      {"--lamino-search-step", "DEGREES", "From one angle that it takes to the next.", "0.25"},
      {"--nsino", "SHARE",
       "The slice that try makes: from 0, the first, to 1, the last. Or several, such as 0.2,0.8.",
       "0.5"},
      {"--devices", "N,N,...",
       "Divides the slices among these GPUs, in place of --device. One may be named twice."},
      support_mask_option(),
      step_option(),
      {"--verbose", "", "Show the plan, and the time that each stage took."}};
}

void read_sweep(Arguments const& arguments, FileJob& job) {
  std::string const& type = arguments.text("--reconstruction-type");
  for (auto const& [stem, needed] :
       {std::pair{"--center-search", "try"}, {"--lamino-search", "try_lamino"}}) {
    std::string const width = fmt::format("{}-width", stem);
    std::string const step = fmt::format("{}-step", stem);
    if (type == needed) {
      job.sweep = {arguments.number(width, 0), arguments.number(step, 0.01)};
    } else if (arguments.has(width) || arguments.has(step)) {
      fail(ErrorCode::kInvalidArgument, "{} needs --reconstruction-type {}",
           arguments.has(width) ? width : step, needed);
    }
  }
  job.sweeps_lamino_angle = type == "try_lamino";
  if (!job.sweep && arguments.has("--nsino")) {
    fail(ErrorCode::kInvalidArgument, "--nsino needs --reconstruction-type try");
  }
}

/// Takes an integer type out of `arguments`: the setting of that name has only floats.
FileEncoding take_encoding(Arguments& arguments) {
  FileEncoding encoding{.value_range = read_value_range(arguments),
                        .compression = read_compression(arguments)};
  auto const dtype = parse_dtype(arguments.text("--dtype"));
  if (dtype == DType::kUint32 || arguments.text("--dtype").starts_with("int")) {
    arguments.refuse("--dtype", "float32, float16, uint16 or uint8");
  }
  if (dtype && is_levels(*dtype)) {
    encoding.levels = dtype;
    arguments.add("--dtype", {{"float32"}, "--dtype"});
  }
  return encoding;
}

/// A file names the steps that it was recorded with, but its reader does not run code unasked.
void require_recorded_steps(Arguments const& arguments, ScanInfo const& scan,
                            Settings const& settings) {
  for (auto const& [key, names] : scan.settings) {
    if (key != kStepsKey || names == settings.user_step_names()) continue;
    if (!arguments.has("--step")) {
      fail(ErrorCode::kInvalidArgument,
           "this scan was recorded with steps of a user's own ({}): give each with --step, or give "
           "--step none",
           printable(names));
    }
    print_note(fmt::format("the steps differ from those of the recording ({})", printable(names)));
  }
}

FileJob read_job(Arguments arguments, ScanInfo const& scan, std::vector<SourceStep> const& steps) {
  FileEncoding const encoding = take_encoding(arguments);
  FileJob job{.settings = read_settings(arguments, settings_from(scan)),
              .output = arguments.text("--output"),
              .source = arguments.text("FILE"),
              .start_projection = arguments.integer("--start-proj", 0),
              .on_note = print_note,
              .encoding = encoding};
  if (int const end = arguments.integer("--end-proj", -1); end >= 0) job.end_projection = end;
  job.states_minus_log = is_stated(arguments, "--minus-log");
  job.states_scan_type = is_stated(arguments, "--file-type");
  job.settings.user_steps = specs_of(steps);
  require_recorded_steps(arguments, scan, job.settings);
  job.support = read_support_mask(arguments);
  read_sweep(arguments, job);
  read_window(arguments, scan, job);
  apply_tomocupy_flags(arguments, scan, job);
  validate(job.settings);
  require_effect_of_flags(arguments, job.settings);
  if (is_stated(arguments, "--running-views")) {
    fail(ErrorCode::kInvalidArgument,
         "running-views has no effect on a file, whose views are all at hand");
  }
  if (!scan.settings.empty()) {
    print_note("the settings that this scan was recorded with apply, except where flags are given");
  } else if (scan.pixel_size_um && !arguments.has("--pixel-size")) {
    print_note(fmt::format("using the file's pixel size, {:.6g} um", *scan.pixel_size_um));
  }
  for (auto const& [name, value] : scan.stated) {
    if (!arguments.has("--" + name))
      print_note(fmt::format("using the file's {}, {}", name, value));
  }
  return job;
}

void print_stages(FileResult const& result, double opening_s) {
  FilePlan const& plan = result.plan;
  FileTimes const& times = result.times;
  auto const size = [](std::size_t bytes) { return format_bytes(static_cast<double>(bytes)); };
  auto const ring = [&](RingPlan const& ring) {
    return fmt::format("{} threads with {} slots of {}", ring.threads, ring.slots,
                       size(ring.slot_bytes));
  };
  fmt::print(
      stderr,
      "Plan: {} bands of {} slices; {} on the device, {} pinned\n"
      "Stages: backend and file {:.3f} s, set-up {:.3f} s, slices {:.3f} s, renaming {:.3f} s\n"
      "Reading: {:.3f} s in all on {}; compute waited {:.3f} s for it\n"
      "Writing: {:.3f} s in all on {}; compute waited {:.3f} s for it\n"
      "Device: writing waited {:.3f} s for it\n",
      plan.bands, plan.band_slices(), size(plan.device_bytes), size(plan.pinned_bytes), opening_s,
      times.setup_s, times.slices_s, times.commit_s, times.reading_s, ring(plan.input),
      times.waiting_for_input_s, times.writing_s, ring(plan.output), times.waiting_for_output_s,
      times.waiting_for_device_s);
}

FileResult reconstruct_with_progress(std::span<Backend* const> backends, ScanReader const& scan,
                                     FileJob job, std::stop_token const& stop) {
  constexpr int kMiBShift = 20;
  std::optional<ProgressBar> bar;
  std::once_flag sized;
  job.on_progress = [&](std::int64_t done, std::int64_t total) {
    std::call_once(sized,
                   [&] { bar.emplace("Reconstructing", total >> kMiBShift, "MiB in and out"); });
    bar->update(done >> kMiBShift);
  };
  LiveLine line;
  if (is_solver(job.settings.reconstruction_algorithm) && !job.sweep) {
    job.on_progress = nullptr;  // Reading and writing are the least of the work.
    job.on_iteration = [&](int iteration, double residual, double done) {
      line.show(fmt::format("Solving: {:.0f}%, iteration {} of this slab, residual {:.4g}",
                            100 * done, iteration, residual));
    };
  }
  return reconstruct_file(backends, scan, job, stop);
}

/// On any rank but 0, which speaks for all. A sweep is one slice, and rank 0 makes it alone.
void reconstruct_share(Arguments const& arguments, std::shared_ptr<cluster::Ranks> const& ranks) {
  auto const scan = open_stored_scan(arguments);
  FileJob job = read_job(arguments, scan->info(), read_steps(arguments));
  if (job.sweep) return;
  cluster::share_job(ranks, job);
  auto const backend = read_backends(arguments).front().backend;
  if (is_time_resolved(arguments)) {
    write_series(arguments, std::array{backend.get()}, *scan, job, ranks->stopping());
  } else {
    reconstruct_file(*backend, *scan, job, ranks->stopping());
  }
}

void print_result(Arguments const& arguments, FileJob const& job, FileResult const& result,
                  double opening_s, double working_s) {
  if (arguments.has("--verbose")) print_stages(result, opening_s);
  if (auto const& axes = result.trial_axes; !axes.empty()) {
    fmt::print("Wrote {}: {} slices, for {} {} to {}, each named after its own\n",
               job.output.string(), axes.size(),
               job.sweeps_lamino_angle ? "angles from" : "axes from column", axes.front(),
               axes.back());
    return;
  }
  if (result.regularisation && !job.settings.regularisation) {
    fmt::print(stderr, "The views that were held back chose --regularisation {:.4g}\n",
               *result.regularisation);
  }
  if (!result.residuals.empty()) {
    fmt::print(stderr, "The residual went from {:.4g} after one iteration to {:.4g} after {}\n",
               result.residuals.front(), result.residuals.back(), result.residuals.size());
  }
  VolumeDescription const& volume = result.volume;
  fmt::print(
      "Wrote {}: {} x {} x {} {} in {}, from {} views by {}, axis at column {}, in {:.2f} s\n",
      job.output.string(), volume.shape.slices, volume.shape.rows, volume.shape.columns,
      name_of(volume.dtype), volume.units, result.views,
      kMethodNames.at(static_cast<std::size_t>(result.plan.volume.method)), volume.rotation_axis,
      opening_s + working_s);
  print_levels(volume, result.clipped);
}

/// `starting` has the backends, which the first scan starts and the others keep.
void reconstruct(Arguments arguments, std::shared_ptr<cluster::Ranks> const& ranks,
                 std::shared_future<std::vector<server::BackendChoice>>& starting) {
  bool const series = is_time_resolved(arguments);
  // A configuration file that a daemon shares may name its devices.
  if (!is_stated(arguments, "--devices") && (ranks || arguments.has("--device"))) {
    arguments.add("--devices", {.given = false});
  }
  if (ranks && ranks->rank() > 0) {
    reconstruct_share(arguments, ranks);
    return;
  }
  Stopwatch watch;
  // A GPU takes half a second to start, and a file with many chunks about as long to open.
  if (!starting.valid()) starting = std::async(std::launch::async, read_backends, arguments);
  auto const scan = open_stored_scan(arguments);
  auto const steps = read_steps(arguments);
  FileJob job = read_job(arguments, scan->info(), steps);
  std::vector<double> const heights = read_sweep_heights(arguments, scan->info(), job.settings);
  auto clipped_elsewhere = std::make_shared<Clipped const>();
  if (ranks && !job.sweep) {
    clipped_elsewhere = cluster::share_job(ranks, job);
    print_note(fmt::format("{} ranks share the slices", ranks->count()));
  }
  std::vector<Backend*> backends;
  for (server::BackendChoice const& choice : starting.get()) {
    if (std::ranges::count(backends, choice.backend.get()) == 0) {
      fmt::print(stderr, "{}\n", choice.explanation);
    }
    backends.push_back(choice.backend.get());
  }
  double const opening_s = watch.lap();
  std::stop_token const stop = ranks ? ranks->stopping() : interruption();
  for (SourceStep const& step : steps) step.try_on(*backends.front());
  if (series) {
    write_series(arguments, backends, *scan, job, stop);
    return;
  }

  note_half_turns(arguments, *scan, job);
  with_tomocupy_folder(arguments, job, [&] {
    for (double const height : heights) {
      job.sweep_height = height;
      FileResult result = reconstruct_with_progress(backends, *scan, job, stop);
      result.clipped.low += clipped_elsewhere->low;
      result.clipped.high += clipped_elsewhere->high;
      print_result(arguments, job, result, opening_s, watch.lap());
    }
  });
}

}  // namespace

Command recon_command() {
  Options options = join({stored_scan_options(), own_options(), series_options(), backend_options(),
                          mpi_options(), settings_options(/*live=*/false)});
  options.front().required = false;  // --file-name may stand for it.
  options.front().repeated = true;
  add_output_options(options);
  add_tomocupy_options(options);
  return {.name = "recon",
          .summary = "Reconstruct a stored scan from every view, file to file.",
          .details = "Example: halfturn recon scan.h5 --output volume.h5",
          .options = options,
          .run = [options](Arguments const& given) {
            run_as_rank("recon", given, [&](Arguments const& arguments, auto const& ranks) {
              if (ranks && ranks->rank() > 0) silence_notes();
              if (ranks && arguments.texts("FILE").size() > 1) {
                fail(ErrorCode::kInvalidArgument,
                     "ranks share one scan, not several. For separate jobs, set HALFTURN_MPI=off");
              }
              std::shared_future<std::vector<server::BackendChoice>> backend;
              for_each_scan(arguments, [&](Arguments const& one) {
                reconstruct(from_tomocupy(one, options), ranks, backend);
              });
            });
          }};
}

}  // namespace halfturn::cli
