#include "clients/cli/files/recon_series.h"

#include <fmt/core.h>

#include "clients/cli/files/stored_scan.h"
#include "clients/cli/options.h"
#include "clients/cli/output_options.h"
#include "clients/cli/progress.h"
#include "pipeline/batch/file_change.h"
#include "pipeline/batch/file_geometry.h"
#include "pipeline/batch/file_series.h"
#include "pipeline/batch/stage_time.h"
#include "pipeline/core/error.h"
#include "pipeline/settings/table.h"

namespace halfturn::cli {
namespace {

OpenTime time_opener(Arguments const& arguments) {
  if (arguments.has("--time-index")) return nullptr;
  return [path = arguments.text("FILE"), given = read_scan_options(arguments)](int time_index) {
    ScanOptions options = given;
    options.time_index = time_index;
    return open_scan(path, options);
  };
}

}  // namespace

Options series_options() {
  Options const options{
      {"--time-resolved", "",
       "Makes a volume of each half-turn, as a daemon would, and writes the series to a .zarr, an "
       ".h5 or an .nxs."},
      {"--window-span", "DEGREES",
       "The arc of each volume. Default: 180, or 360 where the geometry needs a whole turn."},
      {"--window-views", "N", "The same as a count of views, for angles that jump about."},
      {"--window-step", "VIEWS",
       "From the start of one volume to that of the next. Default: they follow each other."}};
  return in_group("A series of volumes", options);
}

bool is_time_resolved(Arguments const& arguments) {
  if (!arguments.has("--time-resolved")) {
    for (char const* flag : {"--window-span", "--window-views", "--window-step"}) {
      if (is_stated(arguments, flag))
        fail(ErrorCode::kInvalidArgument, "{} needs --time-resolved", flag);
    }
    return false;
  }
  if (arguments.text("--reconstruction-type") != "full") {
    fail(ErrorCode::kInvalidArgument,
         "--time-resolved cannot be given with --reconstruction-type {}",
         arguments.text("--reconstruction-type"));
  }
  return true;
}

void read_window(Arguments const& arguments, ScanInfo const& scan, FileJob& job) {
  Settings& settings = job.settings;
  if (!arguments.has("--time-resolved")) {
    settings.window_span_deg.reset();
    settings.window_views.reset();
    return;
  }
  bool const given = arguments.has("--window-span") || arguments.has("--window-views");
  for (auto const& [key, text] : scan.settings) {
    if (!given && (key == "window_span" || key == "window_views")) set_setting(settings, key, text);
  }
  if (settings.window_span_deg)
    job.attributes.emplace_back("window_span", *settings.window_span_deg);
  if (settings.window_views)
    job.attributes.emplace_back("window_views", std::int64_t{*settings.window_views});
}

void write_series(Arguments const& arguments, std::span<Backend* const> backends,
                  ScanReader const& scan, FileJob const& job, std::stop_token const& stop) {
  Stopwatch watch;
  SeriesJob series{.job = job, .open_time = time_opener(arguments)};
  if (arguments.has("--window-step")) series.step_views = arguments.integer("--window-step", 1);
  if (job.share.index > 0) {
    reconstruct_series(backends, scan, series, stop);
    return;
  }
  std::optional<LiveLine> line(std::in_place);
  series.on_volume = [&](std::int64_t done, std::int64_t all) {
    line->show(fmt::format("Reconstructing volume {} of {}", done + 1, all));
  };
  SeriesResult const result = reconstruct_series(backends, scan, series, stop);
  line.reset();
  VolumeDescription const& volume = result.volume;
  fmt::print("Wrote {}: {} volumes of {} x {} x {} {} in {}, in {:.2f} s\n", job.output.string(),
             result.volumes, volume.shape.slices, volume.shape.rows, volume.shape.columns,
             name_of(volume.dtype), volume.units, watch.lap());
  print_levels(volume, result.clipped, result.volumes);
}

void note_half_turns(Arguments const& arguments, ScanReader const& scan, FileJob const& job) {
  if (auto const note = describe_half_turns(scan, projection_range(scan.info(), job), job.settings,
                                            time_opener(arguments))) {
    print_note(*note);
  }
}

}  // namespace halfturn::cli
