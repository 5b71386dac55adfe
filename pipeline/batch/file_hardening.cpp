#include "pipeline/batch/file_hardening.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "pipeline/batch/workbench.h"
#include "pipeline/calibrate/judge/cupping.h"
#include "pipeline/core/error.h"
#include "pipeline/settings/table.h"

namespace halfturn {
namespace {

constexpr int kDegree = 3;
constexpr int kHeights = 3;

/// The job's views, for quick and smooth slices that go nowhere.
FileJob trial_of(FileJob const& job) {
  FileJob trial{.settings = job.settings,
                .start_projection = job.start_projection,
                .end_projection = job.end_projection,
                .limits = {.band_slices = 1},
                .left_out = job.left_out};
  Settings& settings = trial.settings;
  settings.reconstruction_algorithm = Method::kDirect;
  settings.fbp_filter = FbpFilter::kHann;
  settings.precision = settings.dtype = DType::kFloat32;
  settings.circle_mask = true;
  settings.slice_size.reset();
  return trial;
}

/// Slices at a few heights. A cone's are true only near its middle.
SliceStack slices_of(Workbench& bench, ScanReader const& scan, FileJob trial, bool level) {
  Extent3 const shape = describe_prepared(bench, scan, trial).shape;
  SliceStack stack{shape.columns, {}};
  auto const append = [&](int /*first_slice*/, int slices, void const* voxels) {
    auto const* const values = static_cast<float const*>(voxels);
    stack.voxels.insert(stack.voxels.end(), values,
                        values + std::ptrdiff_t{slices} * stack.size * stack.size);
  };
  trial.wrap_output = [&](auto const&, auto const&) { return std::make_unique<SliceSink>(append); };
  int const heights = level ? std::min(kHeights, shape.slices) : 1;
  for (int i = 0; i < heights; ++i) {
    trial.share = {(2 * i + 1) * shape.slices / (2 * heights), shape.slices};
    reconstruct_prepared(bench, scan, trial, {});
  }
  return stack;
}

/// The greatest sum along a row, which is near enough to that along any ray.
double heaviest_row(SliceStack const& stack) {
  double most = 0;
  for (auto row = stack.voxels.begin(); row != stack.voxels.end(); row += stack.size) {
    most = std::max(most, std::accumulate(row, row + stack.size, 0.0));
  }
  return most;
}

}  // namespace

std::string fit_beam_hardening(Backend& backend, ScanReader const& scan, FileJob const& job) {
  Workbench bench(backend);
  FileJob trial = trial_of(job);
  set_setting(trial.settings, "beam-hardening", "none");
  ResolvedSettings const resolved = resolve(trial.settings, scan.info().format, DType::kFloat32);
  bool const level = resolved.beam.geometry.level();
  std::vector powers{slices_of(bench, scan, trial, level)};
  double const most = heaviest_row(powers.front()) * resolved.volume.grid.column_step.x *
                      resolved.volume.options.pixel_length;
  std::vector<double> weights;
  if (most > 0.01) {
    // Each power is scaled to equal attenuation at the greatest, so that none is clamped.
    for (std::string zeros = "0,"; powers.size() < kDegree; zeros += "0,") {
      set_setting(trial.settings, "beam-hardening",
                  fmt::format("{}{}", zeros, std::pow(1 / most, powers.size())));
      powers.push_back(slices_of(bench, scan, trial, level));
    }
    weights = flatten_cupping(powers);
  }
  if (weights.empty()) {
    fail(ErrorCode::kFailedPrecondition,
         "beam-hardening auto finds no uniform sample to flatten: fit it on a scan of a solid "
         "piece of the material, and give the numbers that it prints");
  }
  for (std::size_t k = 0; k < weights.size(); ++k) weights[k] *= std::pow(1 / most, k);
  return fmt::format("{:.5g}", fmt::join(weights, ","));
}

}  // namespace halfturn
