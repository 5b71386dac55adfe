// The calls of file_recon.h that make volumes: on how many devices, and in how many passes.

#include <algorithm>
#include <array>
#include <deque>

#include "pipeline/batch/devices/shared_job.h"
#include "pipeline/batch/file_geometry.h"
#include "pipeline/batch/file_job.h"
#include "pipeline/batch/file_windows.h"
#include "pipeline/batch/workbench.h"

namespace halfturn {
namespace {

/// Makes the volume, or the first of the windows, and writes nothing.
ValueRange choose_range(Benches benches, ScanReader const& scan, FileJob job,
                        FileWindows const* windows, std::stop_token const& stop) {
  DType const dtype = *std::exchange(job.encoding, {}).levels;
  job.settings.dtype = DType::kFloat32;
  job.on_note = nullptr;
  job.on_progress = nullptr;
  RangeFinder finder;
  auto const open = [&](VolumeDescription const& volume) {
    std::size_t const each = std::size_t{1} * volume.shape.rows * volume.shape.columns;
    return std::make_unique<SliceSink>([&finder, each](int, int slices, void const* voxels) {
      finder.add({static_cast<float const*>(voxels), slices * each});
    });
  };
  job.wrap_output = [&](VolumeDescription const& volume, OpenOutput const&) {
    return open(volume);
  };
  FileWindows first{{},
                    [&](FileWindows::Volume const& volume) { return open(volume.description); }};
  if (windows != nullptr) {
    // The first that is whole: one that lacks views is fainter, and streaked.
    auto const runs = runs_of(scan.info(), chosen_projections(scan.info(), job), windows->ranges);
    std::size_t const most = std::ranges::max(runs, {}, &ViewRun::count).count;
    auto const whole = [&](ViewRun const& run) { return 10 * run.count >= 9 * most; };
    first.ranges = {windows->ranges[std::ranges::find_if(runs, whole)->window]};
  }
  run_in_shares(benches, scan, job, windows != nullptr ? &first : nullptr, stop);
  if (job.join_ranges) job.join_ranges(finder);
  return finder.range(dtype, /*series=*/windows != nullptr);
}

FileResult reconstruct(Benches benches, ScanReader const& scan, FileJob job,
                       FileWindows const* windows, std::stop_token const& stop) {
  if (job.encoding.levels && !job.encoding.value_range) {
    job.encoding.value_range = choose_range(benches, scan, job, windows, stop);
  }
  return run_in_shares(benches, scan, job, windows, stop);
}

FileResult reconstruct(std::span<Backend* const> backends, ScanReader const& scan,
                       FileJob const& job, FileWindows const* windows,
                       std::stop_token const& stop) {
  std::deque<Workbench> owned;
  std::vector<Workbench*> benches;
  for (Backend* const backend : backends) benches.push_back(&owned.emplace_back(*backend));
  return reconstruct(benches, scan, job, windows, stop);
}

}  // namespace

FileResult reconstruct_file(std::span<Backend* const> backends, ScanReader const& scan,
                            FileJob const& job, std::stop_token const& stop) {
  JudgedScan const judged = prepared(*backends.front(), scan, job);
  return reconstruct(backends, *judged.scan, judged.job, nullptr, stop);
}

FileResult reconstruct_file(Backend& backend, ScanReader const& scan, FileJob const& job,
                            std::stop_token const& stop) {
  return reconstruct_file(std::array{&backend}, scan, job, stop);
}

FileResult reconstruct_prepared(Workbench& bench, ScanReader const& scan, FileJob const& job,
                                std::stop_token const& stop) {
  return reconstruct(std::array{&bench}, scan, job, nullptr, stop);
}

FileResult reconstruct_windows(std::span<Backend* const> backends, ScanReader const& scan,
                               FileJob const& job, FileWindows const& windows,
                               std::stop_token const& stop) {
  return reconstruct(backends, scan, job, &windows, stop);
}

}  // namespace halfturn
