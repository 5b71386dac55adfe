#include "pipeline/recon/volume.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <stdexcept>
#include <utility>

#include "pipeline/compute/kernels/fourier/polar_tiles.h"
#include "pipeline/compute/kernels/quantising.h"
#include "pipeline/compute/kernels/storage_type.h"
#include "pipeline/core/error.h"
#include "pipeline/geometry/grid_slices.h"
#include "pipeline/recon/direct/direct.h"
#include "pipeline/recon/fourier/fourier.h"
#include "pipeline/recon/fourier/laminography.h"
#include "pipeline/recon/fourier/log_polar.h"
#include "pipeline/recon/helix/leveller.h"
#include "pipeline/recon/iterative/volume_solver.h"

namespace halfturn {
namespace {

constexpr double kStepSeconds = 0.02;
constexpr int kDirectSlab = 64;  // What the tensor-core kernels take at a time.

/// Direct backprojection gives exactly what slices show and needs no scratch memory, so it keeps
/// the near ties.
constexpr double kFourierMustWinBy = 1.15;

/// It also keeps volumes of fewer voxel-view updates than this, which nobody waits for.
constexpr double kLeastFourierUpdates = 1e9;

/// Views binned `factor` times further, for `rows` slices of a preview.
Sampling binned_sampling(Sampling sampling, int factor, int rows) {
  return {sampling.first_row, sampling.first_column, rows, std::max(1, sampling.columns / factor),
          sampling.factor * factor};
}

ViewLayout layout_of(Sampling const& sampling, DType precision) {
  return {sampling.rows, sampling.columns, precision};
}

double direct_seconds_per_slice(BackendInfo const& backend, VolumePlan const& plan,
                                Beam const& beam) {
  double const radius = mask_radius(beam, plan.spec.options) / plan.sampling.factor;
  double const pixels =
      std::min(static_cast<double>(plan.grid.shape.rows) * plan.grid.shape.columns,
               std::numbers::pi * radius * radius);
  bool const fast_path = plan.precision == DType::kFloat16 &&
                         plan.spec.options.interpolation == Interpolation::kLinear;
  // Starting and storing a tile takes tensor cores as long as so many views do.
  int const views = plan.max_views + (fast_path && backend.discrete_memory ? 32 : 0);
  return pixels * views /
         (fast_path ? backend.speeds.direct_float16 : backend.speeds.direct_float32);
}

double fourier_seconds_per_slice(BackendSpeeds const& speeds, FourierSizes const& sizes) {
  double const edge = sizes.size / kGridOversampling;
  return static_cast<double>(sizes.max_views) * sizes.length / speeds.fourier_samples +
         edge * edge / speeds.fourier_voxels;
}

/// Where rows are not independent, a preview bins whole views, and backprojects them directly.
VolumePlan oblique_plan(Backend const& backend, VolumePlan plan, Beam const& beam) {
  require_method_for_oblique_rays(plan.spec.method, beam.geometry);
  BackendSpeeds const& speeds = backend.info().speeds;
  int const slab = backend.info().discrete_memory && plan.precision == DType::kFloat16
                       ? 128
                       : 32;  // What a block of the kernel takes.
  double const slab_seconds = 1.0 * slab * plan.grid.shape.rows * plan.grid.shape.columns *
                              std::max(plan.max_views, 1) * 2 / speeds.direct_float32;
  plan.step_slices = static_cast<int>(std::min<double>(
      plan.grid.shape.slices, slab * std::max(1.0, std::floor(kStepSeconds / slab_seconds))));
  if (int const factor = plan.spec.bin_factor; factor > 1) {
    plan.preview_view_bytes = coarse_view_bytes(layout_of(beam.sampling, plan.precision), factor);
  }
  plan_laminography(backend, beam, plan);
  return plan;
}

VolumeSpec as_floats(VolumeSpec spec) {
  if (is_levels(spec.dtype)) spec.dtype = DType::kFloat32;
  spec.value_range.reset();
  return spec;
}

/// The voxels that are held as floats on their way to becoming integers.
std::size_t waiting_voxels(VolumePlan const& plan) {
  auto const [slices, rows, columns] = plan.grid.shape;
  return is_levels(plan.spec.dtype) ? Extent3{std::min(slices, kDirectSlab), rows, columns}.count()
                                    : 0;
}

VolumePlan as_floats(VolumePlan plan) {
  plan.spec = as_floats(plan.spec);
  return plan;
}

VolumePlan plan_floats(Backend const& backend, Beam const& beam, DType precision, int max_views,
                       VolumeSpec const& spec) {
  bool const nearest = spec.options.interpolation == Interpolation::kNearest;
  if (spec.method > Method::kDirect && nearest) {
    fail(ErrorCode::kInvalidArgument,
         "reconstruction-algorithm {} has no nearest interpolation: use linerec or auto",
         kMethodNames.at(static_cast<std::size_t>(spec.method)));
  }
  VolumePlan plan{.spec = spec,
                  .grid = spec.grid.binned(spec.bin_factor),
                  .max_views = max_views,
                  .sampling = binned_sampling(beam.sampling, spec.bin_factor, 0),
                  .precision = precision};
  if (is_solver(spec.method)) {
    plan_solver(backend, beam, plan);
    return plan;
  }
  if (!beam.geometry.level()) return oblique_plan(backend, plan, beam);
  if (spec.bin_factor > 1) {
    plan.preview_view_bytes = layout_of(plan.sampling.band(0, kDirectSlab), precision).bytes();
  }
  if (spec.method == Method::kLogPolar) {
    plan.method = Method::kLogPolar;
    plan.step_slices = std::min(plan.grid.shape.slices, backend.info().discrete_memory ? 32 : 8);
    return plan;
  }

  FourierSizes const sizes = fourier_sizes(backend, plan);
  double const direct = direct_seconds_per_slice(backend.info(), plan, beam);
  double const fourier = fourier_seconds_per_slice(backend.info().speeds, sizes);
  bool const worth_it =
      fourier * kFourierMustWinBy<direct&& static_cast<double>(plan.grid.shape.count()) * max_views>
                    kLeastFourierUpdates;
  bool const use_fourier =
      spec.method == Method::kFourier || (spec.method == Method::kAuto && !nearest && worth_it);
  plan.method = use_fourier ? Method::kFourier : Method::kDirect;

  int const slab = use_fourier ? sizes.slab_slices() : kDirectSlab;
  double const slabs = kStepSeconds / (slab * std::max(use_fourier ? fourier : direct, 1e-9));
  plan.step_slices = static_cast<int>(
      std::min<double>(plan.grid.shape.slices, slab * std::max(1.0, std::floor(slabs))));
  return plan;
}

}  // namespace

VolumePlan plan_volume(Backend const& backend, Beam const& beam, DType precision, int max_views,
                       VolumeSpec const& spec) {
  if (is_levels(spec.dtype) && !spec.value_range) {
    fail(ErrorCode::kInvalidArgument, "a volume of {} needs a value range", name_of(spec.dtype));
  }
  VolumePlan plan = plan_floats(backend, beam, precision, max_views, as_floats(spec));
  plan.spec.dtype = spec.dtype;
  plan.spec.value_range = spec.value_range;
  if (spec.helix) {
    plan.levelled = {levelled_slices(beam.sampling, spec.bin_factor), beam.sampling.columns,
                     precision};
  }
  plan.scratch_bytes = Scratch::bytes_of<VolumeReconstructor>(backend, plan);
  return plan;
}

VolumeReconstructor::VolumeReconstructor(Scratch const& scratch, VolumePlan const& plan)
    : queue_(scratch.queue()),
      plan_(plan),
      floats_(as_floats(plan)),
      values_(scratch.array<float>(waiting_voxels(plan))),
      binned_views_(scratch.array<std::byte>(plan.preview_view_bytes * plan.max_views)) {
  if (plan.spec.helix)
    leveller_ = std::make_unique<Leveller>(scratch, plan.levelled, plan.max_views);
  if (plan.lamino_rad != 0) {
    laminographer_ = std::make_unique<FourierLaminographer>(scratch, floats_);
  } else if (plan.method == Method::kFourier) {
    fourier_ =
        std::make_unique<FourierBackprojector>(scratch, fourier_sizes(scratch.backend(), plan));
  } else if (plan.method == Method::kLogPolar) {
    log_polar_ = std::make_shared<LogPolarBackprojector>(scratch, floats_);
  } else if (is_solver(plan.method)) {
    solver_ = std::make_shared<VolumeSolver>(scratch, floats_);
  }
}

VolumeReconstructor::~VolumeReconstructor() = default;

void VolumeReconstructor::run(FilteredViews const& input, int first_slice, ArrayView output,
                              SolverInput const* measured) {
  if (output.dtype != plan_.spec.dtype || output.slice_bytes() != plan_.slice_bytes()) {
    throw std::logic_error("the output is not what was planned");
  }
  if (!is_levels(output.dtype)) {
    run_floats(input, first_slice, output, measured);
    return;
  }
  for (int done = 0; done < output.shape.slices; done += kDirectSlab) {
    ArrayView const slab = output.slices(done, std::min(kDirectSlab, output.shape.slices - done));
    run_floats(input, first_slice + done,
               floats_.slices_in(reinterpret_cast<std::byte*>(values_.data()), slab.shape.slices),
               measured);
    with_level_type(slab.dtype, [&]<class Level>(Level) {
      queue_.map(slab.shape, Quantise<Level>::of(values_.data(), slab.as<Level>(), slab.shape,
                                                 *plan_.spec.value_range));
    });
  }
}

void VolumeReconstructor::run_floats(FilteredViews const& input, int first_slice, ArrayView output,
                                     SolverInput const* measured) {
  if (input.helix) {
    run_helix(input, first_slice, output);
    return;
  }
  int const slices = output.shape.slices;
  int const factor = plan_.spec.bin_factor;
  if (std::ssize(input.views) > plan_.max_views || input.precision != plan_.precision ||
      binned_sampling(input.beam.sampling, factor, 0).columns != plan_.sampling.columns) {
    fail(ErrorCode::kInvalidArgument, "{} views of {} columns do not fit a plan made for {} views",
         input.views.size(), input.beam.sampling.columns, plan_.max_views);
  }
  if (solver_) {
    if (measured == nullptr) fail(ErrorCode::kInvalidArgument, "a solver needs unfiltered views");
    solver_->run(input, *measured, first_slice, output);
    return;
  }
  if (laminographer_) {
    laminographer_->run(input, first_slice, output);
    return;
  }
  if (factor == 1) {
    reconstruct(input, slices_of(plan_.grid, first_slice, slices), output);
    return;
  }
  if (!input.beam.geometry.level()) {
    backproject_coarse(queue_, input, factor, binned_views_.data(),
                       slices_of(plan_.grid, first_slice, slices), plan_.spec.options,
                       {output.data, output.dtype});
    return;
  }
  for (int done = 0; done < slices; done += kDirectSlab) {
    Grid grid = slices_of(plan_.grid, first_slice + done, std::min(kDirectSlab, slices - done));
    FilteredViews const binned = bin_views(input, first_slice + done, grid.shape.slices);
    grid.origin.z = binned.beam.volume_grid(1).origin.z;
    reconstruct(binned, grid, output.slices(done, grid.shape.slices));
  }
}

void VolumeReconstructor::run_helix(FilteredViews const& input, int first_slice, ArrayView output) {
  if (!leveller_) throw std::logic_error("the plan is not for a helix");
  int const factor = plan_.spec.bin_factor;
  int const step = plan_.levelled.rows / factor;
  auto const top =
      static_cast<int>(std::lround((input.beam.world_to_pixel(0) * plan_.spec.grid).rows[1][3]));
  for (int done = 0; done < output.shape.slices; done += step) {
    ArrayView const slab = output.slices(done, std::min(step, output.shape.slices - done));
    int const first = first_slice + done;
    int const end = std::min((first + slab.shape.slices) * factor, plan_.spec.grid.shape.slices);
    FilteredViews const level = leveller_->level(input, {top + first * factor, top + end});
    if (level.views.empty()) {
      queue_.fill_zero(slab.data, slab.bytes());
    } else {
      run_floats(level, first, slab, nullptr);
    }
  }
}

FilteredViews VolumeReconstructor::bin_views(FilteredViews const& input, int first_slice,
                                             int slices) {
  int const factor = plan_.spec.bin_factor;
  Sampling const sampling = binned_sampling(input.beam.sampling, factor, slices);
  auto const box_row = std::lround((input.beam.world_to_pixel(0) * plan_.spec.grid).rows[1][3]);
  FilteredViews binned = halfturn::bin_views(
      queue_, input,
      {static_cast<int>(box_row) + first_slice * factor,
       std::min(factor, plan_.spec.grid.shape.slices), factor, plan_.spec.options.tapered_bins},
      layout_of(sampling, input.precision), binned_views_.data());
  binned.beam.sampling = sampling;
  // They were filtered in the finer pixels.
  for (WeightedView& view : binned.views) view.weight_rad *= factor;
  return binned;
}

void VolumeReconstructor::reconstruct(FilteredViews const& input, Grid const& grid,
                                      ArrayView output) {
  if (fourier_) {
    fourier_->run(input, grid, plan_.spec.options, output);
  } else if (log_polar_) {
    log_polar_->run(input, grid, plan_.spec.options, output);
  } else {
    backproject(queue_, input, grid, plan_.spec.options, {output.data, output.dtype});
  }
}

}  // namespace halfturn
