#include "pipeline/arrays/projector.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "pipeline/compute/kernels/projector_steps.h"
#include "pipeline/core/error.h"
#include "pipeline/recon/direct/direct.h"
#include "pipeline/recon/iterative/linear_system.h"
#include "pipeline/recon/iterative/ray_model.h"

namespace halfturn {
namespace {

void require_shape(ForeignArray const& array, Extent3 wanted, std::string_view name) {
  Extent3 const given = array.values.shape;
  if (given == wanted) return;
  fail(ErrorCode::kInvalidArgument, "{} has the shape ({}, {}, {}), but must have ({}, {}, {})",
       name, given.slices, given.rows, given.columns, wanted.slices, wanted.rows, wanted.columns);
}

std::byte* bytes_of(float* values) { return reinterpret_cast<std::byte*>(values); }

bool is_whole_number(VoxelPoint const& point) {
  return std::ranges::all_of(std::array{point.slice, point.row, point.column},
                             [](double at) { return at == std::floor(at); });
}

}  // namespace

struct Projector::System {
  System(Scratch const& scratch, SystemSizes const& sizes)
      : largest(sizes),
        linear(scratch, sizes),
        voxels(scratch, sizes, SolverArray::Kind::kVoxels),
        views(scratch, sizes, SolverArray::Kind::kViews) {}

  /// Finds the peak by which float16 is scaled.
  void tally(SolverArray& array) {
    if (largest.layout.precision == DType::kFloat16)
      linear.set(array, AddTerm{.base = array.data()});
  }

  SystemSizes largest;
  LinearSystem linear;
  SolverArray voxels;
  SolverArray views;
};

/// Some views of a band of rows, and a system that is large enough for them.
class Projector::Posed {
 public:
  Posed(Projector& projector, std::span<int const> views, std::span<Grid const> blocks)
      : rows_(projector.geometry_.rows_of(blocks)),
        system(projector.system_for(blocks.front().shape, rows_.end - rows_.first,
                                    static_cast<int>(views.size()))) {
    ProjectorGeometry const& geometry = projector.geometry_;
    VolumeSpec const& volume = geometry.resolved().volume;
    Beam beam = geometry.beam();
    beam.sampling = beam.sampling.band(rows_.first, rows_.end - rows_.first);
    layout_ = {beam.sampling.rows, beam.sampling.columns, system.largest.layout.precision};
    scale_ = static_cast<float>(volume.options.pixel_length);
    // Of all the views and the whole volume, so that the parts add up to the whole.
    RayModel const all(beam, geometry.poses(), volume.grid,
                       std::hypot(volume.grid.origin.x, volume.grid.origin.y));
    distance_weighted_ = all.distance_weighted;
    for (int const view : views) {
      views_.push_back(all.views[view]);
      rays_.push_back(all.rays[view]);
    }
    aim_at(blocks.front());
  }

  void aim_at(Grid const& block) {
    system.linear.pose({.layout = layout_,
                        .views = views_,
                        .grid = block,
                        .distance_weighted = distance_weighted_},
                       {});
  }

  /// Calls `use(views, first_view, count)` for each few.
  template <class Use>
  void in_passes(Use const& use) const {
    SystemViews some{{}, layout_, system.linear.sizes().view_stride(), rows_.first, scale_};
    for (int first = 0; first < std::ssize(rays_); first += SystemViews::kMaxViews) {
      int const count = std::min<int>(SystemViews::kMaxViews, std::ssize(rays_) - first);
      std::copy_n(rays_.begin() + first, count, some.rays.begin());
      use(some, first, count);
    }
  }

 private:
  RowRange rows_;
  ViewLayout layout_;
  float scale_ = 1;
  bool distance_weighted_ = false;
  std::vector<PosedView> views_;
  std::vector<MeasuredView> rays_;

 public:
  System& system;
};

Projector::Projector(std::shared_ptr<Backend> backend, ProjectorGeometry geometry)
    : backend_(std::move(backend)), geometry_(std::move(geometry)), bench_(*backend_) {}

Projector::~Projector() = default;

Extent3 Projector::view_shape(std::size_t views) const {
  Sampling const& detector = geometry_.beam().sampling;
  return {static_cast<int>(views), detector.rows, detector.columns};
}

Projector::System& Projector::system_for(Extent3 voxels, int rows, int views) {
  SystemSizes sizes{
      .voxels = voxels,
      .layout = {rows, geometry_.beam().sampling.columns, geometry_.resolved().filter.precision},
      .views = views,
      .run = SystemSizes::run_on(backend_->info())};
  if (!systems_.empty()) {
    SystemSizes const& had = systems_.back()->largest;
    sizes.voxels = {std::max(voxels.slices, had.voxels.slices),
                    std::max(voxels.rows, had.voxels.rows),
                    std::max(voxels.columns, had.voxels.columns)};
    sizes.layout.rows = std::max(rows, had.layout.rows);
    sizes.views = std::max(views, had.views);
    if (sizes.voxels == had.voxels && sizes.layout == had.layout && sizes.views == had.views) {
      return *systems_.back();
    }
    if (!queue().in_graph()) systems_.clear();
  }
  return *systems_.emplace_back(std::make_unique<System>(Scratch(*backend_, queue()), sizes));
}

template <class Fill>
void Projector::deliver(ForeignOutput const& output, std::int64_t count, Fill const& fill) {
  if (output.view.dtype != DType::kFloat32 || output.view.shape.count() != count) {
    fail(ErrorCode::kInvalidArgument, "the output must be {} values of float32", count);
  }
  if (output.reach.device) {
    fill(output.view.as<float>());
    return;
  }
  Array<float> const staged(*backend_, queue(), count);
  fill(staged.data());
  queue().copy(output.view.data, staged.data(), staged.bytes());
  queue().finish();
}

void Projector::project(std::span<ForeignArray const> blocks, ProjectorPart const& part,
                        ForeignOutput const& views) {
  std::vector<int> const chosen = geometry_.views_of(part);
  std::vector<Grid> const grids = geometry_.blocks_of(part);
  if (blocks.size() != grids.size()) {
    fail(ErrorCode::kInvalidArgument, "volume has {} patches for {} origins", blocks.size(),
         grids.size());
  }
  for (ForeignArray const& block : blocks) require_shape(block, grids.front().shape, "volume");
  Extent3 const shape = view_shape(chosen.size());
  deliver(views, shape.count(), [&](float* sums) {
    queue().fill_zero(sums, sizeof(float) * shape.count());
    for (std::size_t i = 0; i < grids.size(); ++i) {
      Posed const posed(*this, chosen, {&grids[i], 1});
      System& system = posed.system;
      gather(queue(), blocks[i], DType::kFloat32, false, bytes_of(system.voxels.data()));
      system.tally(system.voxels);
      Term const term = system.linear.project(system.voxels, system.views);
      posed.in_passes([&](SystemViews const& some, int first, int count) {
        queue().map({count, some.layout.rows, shape.columns},
                    AddWeighted{some,
                                {term.values + first * some.stride, term.factor},
                                sums + shape.offset({first, 0, 0}),
                                shape});
      });
    }
  });
}

void Projector::backproject(ForeignArray const& views, ProjectorPart const& part,
                            ForeignOutput const& blocks) {
  std::vector<int> const chosen = geometry_.views_of(part);
  std::vector<Grid> const grids = geometry_.blocks_of(part);
  Extent3 const shape = view_shape(chosen.size());
  require_shape(views, shape, "views");
  StridedArray from = views.values;
  Array<float> const staged(*backend_, queue(), views.reach.device ? 0 : shape.count());
  if (!views.reach.device) {
    gather(queue(), views, DType::kFloat32, false, bytes_of(staged.data()));
    constexpr std::int64_t kSize = sizeof(float);
    from = {bytes_of(staged.data()),
            Element::kF32,
            shape,
            {kSize * shape.rows * shape.columns, kSize * shape.columns, kSize}};
  }
  Posed posed(*this, chosen, grids);
  System& system = posed.system;
  posed.in_passes([&](SystemViews const& some, int first, int count) {
    queue().map({count, some.layout.groups() * kGroupRows, shape.columns},
                LoadWeighted{some, from.part({{first, 0, 0}, {count, shape.rows, shape.columns}}),
                             system.views.data() + first * some.stride});
  });
  system.tally(system.views);
  Extent3 const block = grids.front().shape;
  deliver(blocks, block.count() * std::ssize(grids), [&](float* voxels) {
    for (Grid const& grid : grids) {
      posed.aim_at(grid);
      queue().map(block,
                  WriteTerm{system.linear.backproject(system.views, system.voxels), voxels, block});
      voxels += block.count();
    }
  });
}

FilteredViews Projector::filtered(ForeignArray const& views, std::span<Pose const> poses,
                                  ResolvedSettings const& resolved) {
  FilterSpec const& spec = resolved.filter;
  constexpr std::size_t kFramesAtOnce = 16;
  if (frames_.size() == 0) {
    frames_ = {*backend_, queue(), kFramesAtOnce * spec.raw.bytes()};
    filtered_ = {*backend_, queue(), geometry_.poses().size() * spec.layout().bytes()};
  }
  if (poses.size() > geometry_.poses().size()) {
    fail(ErrorCode::kInvalidArgument, "fbp takes no more views than the projector has");
  }
  Chain& chain = bench_.chain(spec, static_cast<int>(geometry_.poses().size()));
  std::vector<double> angles;
  std::vector<void*> slots;
  std::vector<FilterItem> items;
  for (int i = 0; i < std::ssize(poses); ++i) {
    angles.push_back(poses[i].angle_rad);
    slots.push_back(filtered_.data() + i * spec.layout().bytes());
    items.push_back({frames_.data() + items.size() * spec.raw.bytes(), slots.back(), poses[i]});
    if (items.size() < kFramesAtOnce && i + 1 < std::ssize(poses)) continue;
    Extent3 const some = view_shape(items.size());
    gather(queue(), views.part({{i + 1 - some.slices, 0, 0}, some}), DType::kFloat32, false,
           frames_.data());
    chain.take_frames(nullptr, items);
    items.clear();
  }
  chain.finish(slots, slots, poses);

  ArcWeights const arcs = resolved.weighting.weigh(angles);
  FilteredViews input{resolved.beam, spec.precision};
  for (std::size_t i = 0; i < poses.size(); ++i) {
    input.views.push_back({slots[i], angles[i], arcs.weights_rad[i], poses[i].vectors});
  }
  return input;
}

void Projector::fbp(ForeignArray const& views, ProjectorPart const& part,
                    ForeignOutput const& blocks) {
  std::vector<Pose> poses;
  for (int const view : geometry_.views_of(part)) poses.push_back(geometry_.poses()[view]);
  std::vector<Grid> const grids = geometry_.blocks_of(part);
  require_shape(views, view_shape(poses.size()), "views");
  ResolvedSettings const resolved = geometry_.resolved_for(poses);
  require_orbit(resolved.beam, poses);
  FilteredViews const input = filtered(views, poses, resolved);
  VolumeSpec spec = resolved.volume;
  spec.grid = grids.front();
  deliver(blocks, spec.grid.shape.count() * std::ssize(grids), [&](float* voxels) {
    if (grids.size() > 1 || !std::ranges::all_of(part.origins, is_whole_number)) {
      queue().finish();
      if (!patches_) patches_.emplace(backend_);
      patches_->run(input, resolved.volume.grid, spec.options, {part.shape, part.origins},
                    DType::kFloat32, bytes_of(voxels));
      return;
    }
    VolumePlan const plan =
        plan_volume(*backend_, input.beam, input.precision, static_cast<int>(poses.size()), spec);
    bench_.reconstructor(plan).run(input, 0,
                                   plan.slices_in(bytes_of(voxels), spec.grid.shape.slices));
  });
}

}  // namespace halfturn
