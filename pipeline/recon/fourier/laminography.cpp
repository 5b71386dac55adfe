#include "pipeline/recon/fourier/laminography.h"

#include <algorithm>
#include <cmath>

#include "pipeline/compute/fft_length.h"
#include "pipeline/compute/kernels/storage_type.h"
#include "pipeline/compute/spreading.h"
#include "pipeline/geometry/grid_slices.h"
#include "pipeline/recon/direct/direct.h"

// A voxel in slice s, at p from the slice's middle, falls on column u + a.p and row v + b.p + g s
// of a view, where b is square to a, and g is the cosine of the laminography angle. With the
// view's rows resampled g apart, and X the transform of that image, of L columns and M lines,
//   volume(s, p) = sum over m of  exp(2 pi i m s / M)  sum over views and k of
//                  weight X[m][k] exp(2 pi i (k u / L + (k a / L + m b / (g M)).p)) / (L M).
// For each m, the inner sum is a non-uniform 2D transform as in fourier.cpp, but of lines that miss
// the origin. The outer one is an ordinary transform along each pillar of voxels.

namespace halfturn {
namespace {

constexpr int kLeastBand = 32;
constexpr int kWeights = 2 * kMiddleWeight + 1;
constexpr int kFaded = LoadLaminoViews<float>::kFadedLines;

/// Keeps spectra clear of float16's subnormals. A wave that overflowed would have to fill a view
/// with a contrast that no transmission gives.
constexpr double kSpectrumGain = 16;

// What a sample of spectrum and a pixel of a plane cost a CPU, in updates of direct backprojection.
constexpr double kSampleCost = 180;
constexpr double kPixelCost = 50;
// On a card they cost more of those, and a plane's launches count too.
constexpr double kCardCostFactor = 3;
constexpr double kCardPlaneCost = 1e8;

std::vector<TileEdge> tile_weights() {
  std::vector<TileEdge> weights(kWeights);
  for (int i = 0; i < kWeights; ++i) {
    float const centre = static_cast<float>(i - kMiddleWeight) / kWeightsACell;
    for (int c = 0; c < kTileCells; ++c) {
      weights[i].cells.at(c) = spread_weight(centre + c - (kTileCells - 1) / 2.0f);
    }
  }
  return weights;
}

/// Planes lie an odd number of cache lines apart, so that a pillar's voxels do not evict each
/// other.
std::int64_t stride_for(std::int64_t values) {
  constexpr std::int64_t kLine = 32;
  return (ceil_div(values, kLine) | 1) * kLine;
}

/// A band's voxels fall on this many lines beyond its slices at each end.
int margin_of(VolumePlan const& plan) {
  auto const [slices, rows, columns] = plan.grid.shape;
  double radius = std::hypot(rows, columns) / 2 + 1;
  if (ReconOptions const& options = plan.spec.options;
      options.circle_mask && options.circle_radius == 0) {
    Vec3 const middle = plan.grid.position({0, rows / 2.0, columns / 2.0});
    radius = std::min(radius, plan.sampling.columns / 2.0 + 1 +
                                  std::hypot(middle.x, middle.y) / plan.sampling.factor);
  }
  return static_cast<int>(std::ceil(radius * std::abs(std::tan(plan.lamino_rad)))) + kFaded + 2;
}

int height_of(VolumePlan const& plan) {
  return fast_fft_length(plan.slab_slices + 2 * margin_of(plan));
}

int frequencies_of(VolumePlan const& plan) {
  return static_cast<int>(std::ceil(height_of(plan) * std::cos(plan.lamino_rad) / 2));
}

bool is_quicker(Backend const& backend, VolumePlan const& plan) {
  auto const [slices, rows, columns] = plan.grid.shape;
  double const planes = 1.0 * ceil_div(slices, plan.slab_slices) * frequencies_of(plan);
  double const samples = 1.0 * plan.max_views * fourier_sizes(backend, plan).length;
  double cost = kSampleCost * samples + kPixelCost * rows * columns;
  if (backend.info().discrete_memory) cost = kCardCostFactor * cost + kCardPlaneCost;
  return planes * cost < 1.0 * slices * rows * columns * plan.max_views;
}

}  // namespace

void plan_laminography(Backend const& backend, Beam const& beam, VolumePlan& plan) {
  VolumeSpec const& spec = plan.spec;
  if (!suits_fourier(beam.geometry) || spec.method == Method::kDirect || spec.bin_factor > 1 ||
      spec.options.interpolation == Interpolation::kNearest) {
    return;
  }
  VolumePlan fourier = plan;
  fourier.method = Method::kFourier;
  fourier.lamino_rad = beam.geometry.lamino_rad;
  bool fits = false;
  for (int bands = 1; !fits && (bands == 1 || fourier.slab_slices > kLeastBand);
       bands += ceil_div(bands, 4)) {
    fourier.slab_slices = ceil_div(plan.grid.shape.slices, bands);
    fits = Scratch::bytes_of<FourierLaminographer>(backend, fourier) <=
           backend.memory().available() / 2;
  }
  if (spec.method == Method::kFourier || (fits && is_quicker(backend, fourier))) plan = fourier;
}

FourierLaminographer::FourierLaminographer(Scratch const& scratch, VolumePlan const& plan)
    : queue_(scratch.queue()),
      plan_(plan),
      sizes_(fourier_sizes(scratch.backend(), plan)),
      height_(height_of(plan)),
      frequencies_(frequencies_of(plan)),
      pass_pillars_(std::max(1, sizes_.size * sizes_.size / height_)),
      plane_stride_(
          stride_for(std::max(std::int64_t{sizes_.max_views} * sizes_.length,
                              std::int64_t{plan.grid.shape.rows} * plan.grid.shape.columns))),
      planes_(scratch.array<std::byte>(2 * size_of(plan.precision) * plane_stride_ *
                                       std::max(frequencies_, ceil_div(plan.slab_slices, 2)))),
      work_(scratch.array<Complex>(std::max({Extent3{1, height_, sizes_.length}.count(),
                                             Extent3{1, sizes_.size, sizes_.size}.count(),
                                             Extent3{1, pass_pillars_, height_}.count()}))),
      lines_(scratch.array<LaminoLine>(sizes_.max_views)) {
  tables_ = scratch.table<float>(sizes_.length + sizes_.size / 2 + 1,
                                 [&] { return fourier_tables(sizes_, kSpectrumGain / height_); });
  weights_ = scratch.table<TileEdge>(kWeights, tile_weights);
  scratch.allow_fft({height_, sizes_.length, 1});
  scratch.allow_fft({sizes_.size, sizes_.size, 1});
  scratch.allow_fft({1, height_, pass_pillars_});
}

void FourierLaminographer::run(FilteredViews const& input, int first_slice, ArrayView output) {
  Extent3 const whole = plan_.grid.shape;
  if (first_slice != next_slice_ || input.beam != beam_) end_slice_ = 0;
  int const end = first_slice + output.shape.slices;
  for (int first = first_slice; first < end; first = next_slice_) {
    if (first >= end_slice_) {
      int const band_end = std::min(first + plan_.slab_slices, whole.slices);
      make_band(input, slices_of(plan_.grid, first, band_end - first));
      beam_ = input.beam;
      first_slice_ = first;
      end_slice_ = band_end;
    }
    next_slice_ = std::min(end, end_slice_);
    Grid const grid = slices_of(plan_.grid, first, next_slice_ - first);
    with_storage_type(plan_.precision, [&]<class T>(T) {
      with_storage_type(output.dtype, [&]<class Voxel>(Voxel) {
        queue_.map(grid.shape,
                   TakeLaminoSlices<T, Voxel>{
                       planes<T>(), first - first_slice_, static_cast<float>(total_weight_),
                       CircleMask::of(grid, mask_radius(input.beam, plan_.spec.options)),
                       output.as<Voxel>() + whole.offset({first - first_slice, 0, 0}), grid.shape});
      });
    });
  }
}

void FourierLaminographer::make_band(FilteredViews const& input, Grid const& band) {
  std::vector<LaminoView> const views = take_views(input, band);
  if (views.empty()) {
    planes_.clear(queue_);
    return;
  }
  with_storage_type(plan_.precision, [&]<class T>(T) {
    transform_views<T>(input, views);
    transform_planes<T>(static_cast<int>(views.size()),
                        std::abs(std::tan(plan_.lamino_rad)) * sizes_.size / height_, band.shape);
    transform_pillars<T>(band.shape);
  });
}

/// In the order of their lines, which it sends to the device.
std::vector<LaminoView> FourierLaminographer::take_views(FilteredViews const& input,
                                                         Grid const& band) {
  std::vector<std::pair<LaminoLine, LaminoView>> both;
  int const middle_row = band.shape.rows / 2;
  int const middle_column = band.shape.columns / 2;
  double const spacing = static_cast<double>(sizes_.size) / sizes_.length;
  int const margin = margin_of(plan_);
  total_weight_ = 0;
  for (PosedView const& view : posed_views(input, plan_.spec.options)) {
    if (view.weight == 0) continue;
    total_weight_ += std::abs(view.weight);
    auto const [u, v, w] = (view.world_to_pixel * band).rows;
    auto const at_middle = [&](auto const& of) {
      return of[3] + middle_column * of[0] + middle_row * of[1];
    };
    double const angle = std::atan2(v[1], v[0]);
    both.push_back(
        {{polar_line(spacing * u[0], spacing * u[1]), static_cast<float>(std::cos(angle)),
          static_cast<float>(std::sin(angle)), static_cast<float>(angle)},
         {view.pixels, at_middle(v) - margin * v[2], at_middle(u) / sizes_.length,
          static_cast<float>(view.weight)}});
  }
  std::ranges::stable_sort(both, {}, [](auto const& pair) { return pair.first.angle; });
  std::vector<LaminoLine> lines;
  std::vector<LaminoView> views;
  for (auto& [line, view] : both) {
    view.weight *= static_cast<float>(static_cast<double>(both.size()) / total_weight_);
    lines.push_back(line);
    views.push_back(view);
  }
  queue_.copy(lines_.data(), lines.data(), sizeof(LaminoLine) * lines.size());
  queue_.finish();
  return views;
}

template <class T>
void FourierLaminographer::transform_views(FilteredViews const& input,
                                           std::vector<LaminoView> const& views) {
  Extent3 const image{1, height_, sizes_.length};
  for (int first = 0; first < std::ssize(views); first += 2) {
    int const count = first + 1 < std::ssize(views) ? 2 : 1;
    std::array const pair{views[first], count == 2 ? views[first + 1] : LaminoView{}};
    queue_.map(image, LoadLaminoViews<T>{pair, input.layout(), std::cos(plan_.lamino_rad),
                                         work_.data(), image});
    queue_.fft({height_, sizes_.length, 1}, work_.data(), FftDirection::kForward);
    queue_.map({count, frequencies_, sizes_.length},
               StoreLaminoSpectra<T>{pair, work_.data(), image, tables_.data(),
                                     planes<T>(std::int64_t{first} * sizes_.length)});
  }
}

template <class T>
void FourierLaminographer::transform_planes(int views, double aside_a_plane, Extent3 shape) {
  int const size = sizes_.size;
  shape.slices = 1;
  for (int m = 0; m < frequencies_; ++m) {
    queue_.map({1, size / kTileCells, size / kTileCells},
               SpreadLamino<T>{lines_.data(), views, static_cast<float>(m * aside_a_plane),
                               planes<T>()[m], sizes_.length, weights_.data(), work_.data(), size});
    queue_.fft({size, size, 1}, work_.data(), FftDirection::kInverse);
    queue_.map(shape, CropLaminoPlane<T>{work_.data(), size, tables_.data() + sizes_.length,
                                         static_cast<float>(1 / (kSpectrumGain * views)),
                                         planes<T>()[m], shape});
  }
}

template <class T>
void FourierLaminographer::transform_pillars(Extent3 shape) {
  std::int64_t const pixels = std::int64_t{shape.rows} * shape.columns;
  for (std::int64_t first = 0; first < pixels; first += pass_pillars_) {
    auto const count = static_cast<int>(std::min<std::int64_t>(pass_pillars_, pixels - first));
    Pillars<T> const pillars{planes<T>(first), work_.data(), height_};
    queue_.map({1, count, height_}, LoadPillars<T>{pillars, frequencies_});
    // Always a whole pass, so that one plan serves.
    queue_.fft({1, height_, pass_pillars_}, work_.data(), FftDirection::kInverse);
    queue_.map({1, ceil_div(shape.slices, 2), count}, StorePillars<T>{pillars, margin_of(plan_)});
  }
}

}  // namespace halfturn
