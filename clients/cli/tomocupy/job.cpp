#include "clients/cli/tomocupy/job.h"

#include <algorithm>
#include <fstream>

#include "clients/cli/files/stored_scan.h"
#include "clients/cli/tomocupy/conventions.h"
#include "clients/cli/tomocupy/flags.h"
#include "pipeline/core/error.h"
#include "pipeline/core/words.h"
#include "pipeline/io/file.h"

namespace halfturn::cli {
namespace {

namespace fs = std::filesystem;

bool clears_folder(Arguments const& arguments) {
  return lower_case(arguments.text("--clear-folder")) == "true";
}

std::string command_line() {
  std::string line;
  std::ifstream words("/proc/self/cmdline");
  for (std::string word; std::getline(words, word, '\0');) {
    line += (line.empty() ? "" : " ") + shell_word(word);
  }
  return line;
}

/// The columns and the axis that TomocuPy would really use, given the same numbers.
void match_geometry(ScanInfo const& scan, FileJob& job) {
  Settings& settings = job.settings;
  int const factor = 1 << settings.binning;
  int const end = settings.end_column < 0 ? scan.format.columns : settings.end_column;
  int const spare = (end - settings.start_column) % (2 * factor);
  if (spare > 0 && end <= scan.format.columns) {
    settings.end_column = end - spare;
    print_note(fmt::format("the last {} columns are left out, as TomocuPy does", spare));
  }
  int const width = end - spare - settings.start_column;
  bool const offset = settings.scan_type == ScanType::kOffsetAxis;
  if (offset && !settings.slice_size && width > 0) settings.slice_size = 2 * width / factor;
  if (settings.axis_mode.value_or(AxisMode::kManual) != AxisMode::kManual) return;
  double const given = settings.rotation_axis.value_or(scan.format.columns / 2.0);
  // It divides the axis by the binning with no regard to a bin's centre, and mirrors about W / 2.
  bool const mirrored = offset && given < settings.start_column + width / 2.0;
  double const shift = (factor - 1) / 2.0 - (mirrored ? factor : 0);
  settings.rotation_axis = given + shift;
  job.sweep_name_offset = -shift;
}

}  // namespace

void apply_tomocupy_flags(Arguments const& arguments, ScanInfo const& scan, FileJob& job) {
  for (auto const& [flag, limit] : {std::pair{"--nsino-per-chunk", &job.limits.band_slices},
                                    std::pair{"--nproj-per-chunk", &job.limits.slot_frames},
                                    std::pair{"--max-read-threads", &job.limits.read_threads},
                                    std::pair{"--max-write-threads", &job.limits.write_threads}}) {
    if (arguments.has(flag)) *limit = arguments.integer(flag, 1, PlanLimits::kNone);
  }
  if (has_tomocupy_layout(arguments)) {
    job.if_exists = IfExists::kAddSlices;
    Settings const& settings = job.settings;
    job.first_number = settings.lamino_angle_deg != 0
                           ? settings.lamino_start_row >> settings.binning
                           : settings.start_row >> settings.binning;
    job.attributes.emplace_back("command", command_line());
  }
  if (clears_folder(arguments)) job.if_exists = IfExists::kReplaceAny;
  if (!arguments.has("--compat")) return;
  if (job.settings.geometry != GeometryKind::kParallel) {
    fail(ErrorCode::kInvalidArgument, "--compat tomocupy is for parallel beams, as TomocuPy is");
  }
  Method const method = job.settings.reconstruction_algorithm;
  LaminoChoice const lamino{
      .start_row = job.settings.lamino_start_row,
      .ends = job.settings.lamino_end_row >= 0,
      .by_fourier = !job.sweep && (method == Method::kAuto || method == Method::kFourier)};
  job.conventions = [lamino](ResolvedSettings const& resolved) {
    return with_tomocupy_conventions(resolved, lamino);
  };
  job.attributes.emplace_back("compat", "tomocupy");
  if (job.sweep && !job.sweeps_lamino_angle) job.sweep->step *= 1 << job.settings.binning;
  if (job.settings.phase_method != PhaseMethod::kNone && !job.settings.energy_kev) {
    job.settings.energy_kev = 20;
  }
  match_geometry(scan, job);
}

std::vector<double> read_sweep_heights(Arguments const& arguments, ScanInfo const& scan,
                                       Settings const& settings) {
  Arguments list;
  std::string const text(trim(arguments.text("--nsino"), "[] "));
  list.add("--nsino", {{text}, arguments.label("--nsino")});
  std::vector<double> heights = list.numbers("--nsino", std::ranges::count(text, ',') + 1);
  for (double& height : heights) {
    if (height < 0 || height > 1) arguments.refuse("--nsino", "from 0 to 1");
    if (!has_tomocupy_layout(arguments) && !arguments.has("--compat")) continue;
    bool const lamino = settings.lamino_angle_deg != 0;
    if (settings.geometry != GeometryKind::kParallel || (lamino && !arguments.has("--compat")))
      continue;
    // It takes that share of the last raw row's index.
    ResolvedSettings const resolved = resolve(settings, scan.format, DType::kFloat32);
    Sampling const& sampling = resolved.filter.sampling;
    auto const row = static_cast<int>(height * (sampling.rows * sampling.factor - 1));
    int const slice =
        row / sampling.factor - (lamino ? settings.lamino_start_row / sampling.factor : 0);
    height = std::clamp((slice + 0.5) / resolved.volume.grid.shape.slices, 0.0, 1.0);
  }
  return heights;
}

void with_tomocupy_folder(Arguments const& arguments, FileJob const& job,
                          std::function<void()> const& reconstruct) {
  bool const full = arguments.text("--reconstruction-type") == "full";
  std::error_code no_folder;
  if (!full && clears_folder(arguments)) {
    for (auto const& entry : fs::directory_iterator(job.output, no_folder)) {
      std::string const name = entry.path().filename();
      if (name.starts_with("recon_slice") && name.ends_with(".tiff")) fs::remove(entry.path());
    }
  }
  try {
    reconstruct();
  } catch (Error const& error) {
    if (error.code() != ErrorCode::kAlreadyExists || job.if_exists != IfExists::kAddSlices) throw;
    fail(error.code(), "{}; --clear-folder True replaces TomocuPy's", error.what());
  }
  if (full && has_tomocupy_layout(arguments) && !job.output.has_filename()) {
    std::string const line = command_line() + "\n";
    File file = File::create(job.output / "rec_line.txt");
    file.write(0, line.size(), line.data());
    file.close();
  }
}

}  // namespace halfturn::cli
