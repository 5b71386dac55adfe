#include <fmt/core.h>

#include <cstdio>

#include "clients/cli/commands.h"
#include "clients/cli/options.h"
#include "pipeline/core/error.h"
#include "pipeline/io/scans/scan_reader.h"
#include "pipeline/recon/tuner.h"
#include "server/devices/tuning_cache.h"

namespace halfturn::cli {
namespace {

constexpr int kLeast = 16;

TunedScan read_scan(Arguments const& arguments, BackendInfo const& device) {
  TunedScan scan = device.discrete_memory ? TunedScan{2048, 1500} : TunedScan{512, 512};
  if (arguments.has("FILE")) {
    auto const reader = open_scan(arguments.text("FILE"), {});
    auto const views = std::ssize(reader->info().frames_of(FrameType::kProjection));
    scan = {std::max(kLeast, reader->info().format.columns),
            std::max(kLeast, static_cast<int>(views))};
  }
  for (auto const& [flag, size] :
       {std::pair{"--columns", &scan.columns}, {"--views", &scan.views}}) {
    if (arguments.has(flag)) *size = arguments.integer(flag, kLeast, 32768);
  }
  return scan;
}

void print_trial(TuningTrial const& trial) {
  std::string_view verdict = trial.chosen ? "best so far" : "no quicker";
  if (!trial.correct) verdict = "WRONG";
  fmt::print("{:<24}{:>12.3f}{:>12.3f}{:>12.3f}{:>10.1e}  {}\n", trial.label,
             1e3 * trial.direct_float16_s, 1e3 * trial.direct_float32_s, 1e3 * trial.fourier_s,
             trial.error, verdict);
  std::fflush(stdout);
}

void run(Arguments const& arguments) {
  bool const stores = !arguments.has("--dry-run");
  std::filesystem::path const path = server::tuning_cache_path();
  if (stores && path.empty()) {
    fail(ErrorCode::kInvalidArgument,
         "there is no tuning cache: set HALFTURN_TUNING to a file's name, or give --dry-run");
  }
  server::BackendChoice const choice = read_backends(arguments).front();
  BackendInfo const& device = choice.backend->info();
  if (stores) server::load_tuning(path, device);  // So that a wrong file is refused at once.
  TunedScan const scan = read_scan(arguments, device);
  std::string const size = fmt::format("{} views of {} columns", scan.views, scan.columns);
  fmt::print("{}\nMilliseconds for a slab of slices from {}:\n{:<24}{:>12}{:>12}{:>12}{:>10}\n",
             choice.explanation, size, "Kernels", "linerec 16", "linerec 32", "fourierrec",
             "error");

  Tuning const tuning = find_tuning(choice.backend, scan, print_trial);
  for (KernelChoice const& kernel : tuning.choices) {
    fmt::print("Chose {} {}\n", kernel.name, kernel.value);
  }
  BackendSpeeds const& speeds = tuning.speeds;
  fmt::print(
      "linerec makes {:.3g} updates a second from float16 and {:.3g} from float32; fourierrec "
      "takes "
      "{:.3g} samples and makes {:.3g} voxels a second\n",
      speeds.direct_float16, speeds.direct_float32, speeds.fourier_samples, speeds.fourier_voxels);
  if (!stores) return;
  server::store_tuning(path, device, tuning, "from " + size);
  fmt::print("Wrote {}, which serve and recon read as they start\n", path.string());
}

}  // namespace

Command tune_command() {
  Options const own{
      {.name = "FILE", .help = "A scan whose width and number of views to tune for."},
      {"--columns", "N", "The width after crop and binning. Default: 2048 on a GPU, else 512."},
      {"--views", "N", "In a window. Default: 1500 on a GPU, else 512."},
      {"--dry-run", "", "Show the results, and store nothing."}};
  return {.name = "tune",
          .summary = "Find this device's quickest kernels, and store them for serve and recon.",
          .details =
              "Run it while the device is idle. The cache is $HALFTURN_TUNING, or else\n"
              "~/.cache/halfturn/tuning.toml.\n\n"
              "Example: halfturn tune --columns 2016 --views 300",
          .options = join({own, backend_options()}),
          .run = run};
}

}  // namespace halfturn::cli
