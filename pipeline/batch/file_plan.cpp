#include "pipeline/batch/file_plan.h"

#include "pipeline/batch/file_flats.h"
#include "pipeline/batch/file_solver.h"
#include "pipeline/batch/tall/tall_scan.h"
#include "pipeline/batch/tall/view_lots.h"
#include "pipeline/core/error.h"
#include "pipeline/geometry/grid_slices.h"
#include "pipeline/recon/helix/leveller.h"
#include "pipeline/recon/iterative/solver_plan.h"
#include "pipeline/steps/chain.h"

namespace halfturn {
namespace {

constexpr std::size_t kMiB = std::size_t{1} << 20;
/// What the fastest kernels take at a time.
constexpr int kFullSlab = 64;
/// Large enough to hide the cost of a copy's launch.
constexpr std::size_t kSlotBytes = 8 * kMiB;
/// Pinning takes a third of a second for each gigabyte, so rings stay small.
constexpr std::size_t kRingBytes = 192 * kMiB;
/// Where a compressed block spans frames, slots grow to hold it, up to these.
constexpr std::size_t kLargestSlotBytes = 64 * kMiB;
constexpr std::size_t kLargestRingBytes = 1024 * kMiB;
/// The views of a tall scan that are read at a time, where they need not wait for each other.
constexpr int kLotViews = 64;
/// More threads than this gain nothing from any storage.
constexpr int kMostThreads = 32;

/// `unit_bytes` is the least that a slot must hold, and `most_bytes` the most that it can use.
RingPlan plan_ring(std::size_t unit_bytes, std::size_t most_bytes, std::size_t ring_bytes,
                   int threads) {
  std::size_t const wanted = std::min(most_bytes, ring_bytes / 4);
  auto const slot_bytes = round_up<std::size_t>(std::max(wanted, unit_bytes), 256);
  auto const slots =
      static_cast<int>(std::clamp<std::size_t>(ring_bytes / slot_bytes, 2, 2 * threads));
  return {std::min(threads, slots), slots, slot_bytes};
}

class Planner {
 public:
  Planner(Backend const& backend, ScanInfo const& scan, ResolvedSettings const& settings, int views,
          int cores, FileRays const& rays, PlanLimits const& limits)
      : backend_(backend),
        rays_(rays),
        limits_(limits),
        scan_(scan),
        settings_(settings),
        views_(views),
        cores_(std::clamp(cores, 1, kMostThreads)),
        flat_series_(file_flats(scan, settings.filter.corrections.flat_linear).series.size()),
        available_(backend.memory().available()),
        volume_(plan_volume(backend, settings.beam, settings.filter.precision,
                            rays.tall != nullptr
                                ? views_of_a_slab(rays.tall->heights, settings.beam.sampling)
                                : views,
                            settings.volume)) {}

  FilePlan best() const {
    if (rays_.tall != nullptr) return best_for_tall();
    bool const divisible = volume_.joint_rows == 0;
    int band = preferred_band();
    if (divisible) band = std::min(band, round_up(limits_.band_slices, kGroupRows));
    FilePlan plan = with_band(band, views_);
    while (divisible && needed(plan) > available_ && band > kGroupRows) {
      band =
          band > kFullSlab ? round_up(band, kFullSlab) - kFullSlab : round_up(band / 2, kGroupRows);
      plan = with_band(band, views_);
    }
    if (needed(plan) > available_) {
      fail(ErrorCode::kResourceExhausted,
           "{} views of {} columns need {} for {} slices at a time, but the memory budget leaves "
           "{}: raise memory-budget, or use binning",
           views_, settings_.filter.sampling.columns,
           format_bytes(static_cast<double>(needed(plan))), plan.band_slices(),
           format_bytes(static_cast<double>(available_)));
    }
    return plan;
  }

 private:
  int slices() const { return volume_.grid.shape.slices; }
  bool level() const { return settings_.beam.geometry.level(); }
  int factor() const { return settings_.beam.sampling.factor; }
  bool compressed() const { return scan_.block_rows > 1 || scan_.block_frames > 1; }

  std::size_t needed(FilePlan const& plan) const {
    return plan.device_bytes + (backend_.info().discrete_memory ? 0 : plan.pinned_bytes);
  }

  /// Steps on sinograms get as many views as fit, and at least a half-turn's.
  FilePlan best_for_tall() const {
    Helix const& helix = rays_.tall->helix;
    int lot = settings_.filter.needs_sinograms() ? views_ : std::min(views_, kLotViews);
    FilePlan plan = with_band(slices(), lot);
    while (needed(plan) > available_ && lot / 2.0 >= helix.period_rad / helix.step_rad) {
      lot = ceil_div(lot, 2);
      plan = with_band(slices(), lot);
    }
    if (needed(plan) > available_) {
      fail(ErrorCode::kResourceExhausted,
           "a tall sample needs {} whole views at a time, which take {}, but the memory budget "
           "leaves {}: raise memory-budget, or use binning",
           plan.held_views, format_bytes(static_cast<double>(needed(plan))),
           format_bytes(static_cast<double>(available_)));
    }
    return plan;
  }

  int preferred_band() const {
    if (!level()) return slices();  // Bands would overlap, and read rows again.
    if (int const halo = halo_of(volume_.method); halo > 0) {  // A band is one piece of the solver.
      return volume_.slab_slices < slices() ? volume_.slab_slices - 2 * halo : slices();
    }
    // Nothing has to be read meanwhile, and a card filters tall bands more quickly.
    int const slab = scan_.on_device ? 4 * kFullSlab : kFullSlab;
    int const block = round_up(ceil_div(scan_.block_rows, factor()), kGroupRows);
    std::size_t const block_row_bytes = scan_.format.row_bytes() * factor() * scan_.block_frames;
    bool const fits_a_slot = block_row_bytes * kFullSlab <= kLargestSlotBytes;
    // The halo is read and corrected again for each band, so it is kept to a third of the work.
    int const least = round_up(4 * settings_.filter.halo_rows() / factor(), block);
    return std::min(slices(), std::max(least, fits_a_slot ? round_up(slab, block) : block));
  }

  RowRange rows_read(FilePlan const& plan, int band) const {
    if (rays_.tall != nullptr) return {0, settings_.beam.sampling.rows};
    int const first = plan.first_slice_of(band);
    if (int const halo = halo_of(volume_.method); level()) {
      return {std::max(0, first - halo), std::min(slices(), first + plan.band_slices() + halo)};
    }
    if (is_solver(volume_.method)) return {0, settings_.beam.sampling.rows};
    Grid const grid = slices_of(volume_.grid, first, plan.band_slices());
    RowRange all{settings_.beam.sampling.rows, 0};
    for (Beam const& beam : rays_.trials.empty() ? std::span(&settings_.beam, 1) : rays_.trials) {
      RowRange const rows =
          beam.rows_read(grid, mask_radius(beam, volume_.spec.options), rays_.poses);
      all = {std::min(all.first, rows.first), std::max(all.end, rows.end)};
    }
    return all;
  }

  /// Returns the height of the tallest band, which all are given.
  int place_bands(FilePlan& plan) const {
    int height = 1;
    for (int band = 0; band < plan.bands; ++band) {
      auto const [first, end] = rows_read(plan, band);
      plan.first_rows.push_back(first);
      height = std::max(height, end - first);
    }
    for (int& first : plan.first_rows)
      first = std::min(first, settings_.beam.sampling.rows - height);
    return height;
  }

  FilePlan with_band(int band, int lot_views) const {
    // A card's kernel for cones takes twice as many slices at a time.
    int const slab = !level() && backend_.info().discrete_memory && !is_solver(volume_.method)
                         ? 2 * kFullSlab
                         : kFullSlab;
    if (band > slab) {  // As many bands, but with less overlap.
      band = std::min(band, round_up(ceil_div(slices(), ceil_div(slices(), band)), slab));
    }
    FilePlan plan{.volume = volume_,
                  .filter = settings_.filter,
                  .bands = ceil_div(slices(), band),
                  .slab_slices = std::min(band, slab),
                  .slices_a_band = band,
                  .lot_views = lot_views,
                  .held_views = views_};
    if (rays_.tall != nullptr) {
      plan.slab_slices = std::min(band, volume_.levelled.rows);
      plan.held_views = most_held(lots_for(plan, rays_.tall->heights, settings_.beam.sampling,
                                           {0, ceil_div(band, plan.slab_slices)}));
    }
    int const height = place_bands(plan);
    plan.filter.raw.rows =
        std::min(scan_.format.rows, height * factor() + 2 * settings_.filter.halo_rows());
    plan.filter.sampling.first_row = 0;
    plan.filter.unfiltered = is_solver(volume_.method);
    plan.filter.sampling.rows = height;
    plan.input = input_ring(plan.filter.raw);
    std::size_t const slab_bytes = plan.slab_slices * volume_.slice_bytes();
    plan.output = plan_ring(volume_.slice_bytes(), std::min(kSlotBytes, slab_bytes / cores_),
                            std::min(kRingBytes, available_ / 32),
                            std::min(limits_.write_threads, ceil_div(3 * cores_, 4)));
    auto const [rows, columns, dtype] = plan.filter.raw;
    plan.pinned_bytes = plan.input.bytes() + plan.output.bytes();
    plan.device_bytes =
        plan.held_views * plan.filter.layout().bytes() + plan.input.bytes() + 2 * slab_bytes +
        volume_.scratch_bytes +
        Scratch::bytes_of<Chain>(backend_, plan.filter, ChainUse{.views = lot_views}) +
        2 * ReferenceMean::device_bytes(rows, columns) +
        (plan.bands * flat_series_ + 1) * (Calibration::device_bytes(rows, columns) + 512);
    if (FileSolverInput::filters(plan)) plan.device_bytes += views_ * plan.filter.layout().bytes();
    plan.device_bytes += plan.device_bytes / 64 + 16384;  // Allocations are rounded up.
    return plan;
  }

  RingPlan input_ring(FrameFormat const& band) const {
    std::size_t const reference_bytes =
        FrameFormat{band.rows, band.columns, scan_.reference_dtype}.bytes();
    std::size_t const block_bytes = band.bytes() * scan_.block_frames;
    // Even a small scan comes in a few parts, so that its reading and its filtering overlap.
    std::size_t const wanted = std::clamp(views_ * band.bytes() / 4, kMiB, kSlotBytes);
    std::size_t const slot_bytes =
        std::min({std::max<std::size_t>(wanted / block_bytes, 1) * block_bytes, kLargestSlotBytes,
                  std::min(views_, limits_.slot_frames) * band.bytes()});
    return plan_ring(
        std::max(band.bytes(), reference_bytes), slot_bytes,
        std::min(compressed() ? kLargestRingBytes : kRingBytes, available_ / 32),
        std::min(limits_.read_threads, compressed() ? cores_ : ceil_div(3 * cores_, 4)));
  }

  Backend const& backend_;
  FileRays rays_;
  PlanLimits limits_;
  ScanInfo const& scan_;
  ResolvedSettings const& settings_;
  int views_;
  int cores_;
  std::size_t flat_series_;
  std::size_t available_;
  VolumePlan volume_;
};

}  // namespace

FilePlan plan_file(Backend const& backend, ScanInfo const& scan, ResolvedSettings const& settings,
                   int views, int cores, FileRays const& rays, PlanLimits const& limits) {
  return Planner(backend, scan, settings, views, cores, rays, limits).best();
}

}  // namespace halfturn
