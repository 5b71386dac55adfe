#include "pipeline/live/results/renderer.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <unordered_map>
#include <utility>

#include "pipeline/live/ranks/errands.h"
#include "pipeline/live/results/encode.h"
#include "pipeline/recon/direct/direct.h"
#include "pipeline/recon/helix/leveller.h"

namespace halfturn {
namespace {

constexpr int kMaxEdge = 32768;
constexpr double kMaxCoordinate = 1e6;

// Each update rounds the sums once more. These keep the drift near 1e-6 of the values.
constexpr int kMaxUpdates = 256;
constexpr std::size_t kMaxTurnovers = 8;

/// The views to backproject, on each shard, to get from one snapshot's slice to the other's.
std::vector<FilteredViews> difference(Snapshot const& before, Snapshot const& after) {
  std::vector<FilteredViews> result;
  result.reserve(after.shards.size());
  for (ShardViews const& shard : after.shards) {
    result.push_back({shard.input.beam, shard.input.precision});
  }
  auto const add = [&](Snapshot const& from, std::size_t index, double weight) {
    for (std::size_t shard = 0; shard < result.size(); ++shard) {
      WeightedView const& view = from.shards[shard].input.views[index];
      result[shard].views.push_back(view.weighted(weight));
    }
  };
  auto const weight = [](Snapshot const& of, std::size_t index) {
    return of.shards.front().input.views[index].weight_rad;
  };

  std::unordered_map<void const*, std::size_t> old(before.slots.size());
  for (std::size_t i = 0; i < before.slots.size(); ++i) old.emplace(before.slots[i].get(), i);
  for (std::size_t i = 0; i < after.slots.size(); ++i) {
    double change = weight(after, i);
    if (auto const kept = old.extract(after.slots[i].get()))
      change -= weight(before, kept.mapped());
    if (std::abs(change) > 1e-9 * weight(after, i)) add(after, i, change);
  }
  for (std::size_t i = 0; i < before.slots.size(); ++i) {
    if (old.contains(before.slots[i].get())) add(before, i, -weight(before, i));
  }
  return result;
}

bool touches(Grid const& grid, FilteredViews const& input) {
  Sampling const& band = input.beam.sampling;
  if (band.rows == 0) return false;
  if (input.helix || !input.beam.geometry.level()) return true;
  double const down = (grid.shape.rows - 1) * grid.row_step.z;
  double const across = (grid.shape.columns - 1) * grid.column_step.z;
  return grid.origin.z + std::max(down, 0.0) + std::max(across, 0.0) >
             band.first_row - band.factor - 1 &&
         grid.origin.z + std::min(down, 0.0) + std::min(across, 0.0) <
             band.first_row + (band.rows + 1) * band.factor;
}

/// Adds the other parts, and the other ranks' shares, to the first.
void add_up(std::span<std::shared_ptr<std::byte> const> parts, cluster::Errand& errand,
            std::size_t count) {
  std::span const total(reinterpret_cast<float*>(parts.front().get()), count);
  for (std::size_t i = 1; i < parts.size(); ++i) add_values(total, parts[i].get(), DType::kFloat32);
  for (int rank = 1; rank < errand.count(); ++rank) {
    cluster::Message share = errand.receive(rank);
    auto const first = share.read<std::ptrdiff_t>();
    auto const values = share.view<float>();
    add_values(total.subspan(first, values.size()), std::as_bytes(values).data(), DType::kFloat32);
  }
}

}  // namespace

void validate(SliceRequest const& request) {
  validate(request.encoding);
  auto const* plane = std::get_if<Plane>(&request.plane);
  if (plane == nullptr) {
    int const index = std::get<AxisPlane>(request.plane).index.value_or(0);
    if (index < 0) fail(ErrorCode::kInvalidArgument, "a slice's index cannot be {}", index);
    return;
  }
  if (std::min(plane->rows, plane->columns) < 1 ||
      std::max(plane->rows, plane->columns) > kMaxEdge) {
    fail(ErrorCode::kInvalidArgument, "a plane has 1 to {} rows and columns, not {} by {}",
         kMaxEdge, plane->rows, plane->columns);
  }
  for (VoxelPoint const point : {plane->origin, plane->row_step, plane->column_step}) {
    for (double const value : {point.slice, point.row, point.column}) {
      if (std::isnan(value) || std::abs(value) > kMaxCoordinate) {
        fail(ErrorCode::kInvalidArgument,
             "a plane's origin and steps must be within {} voxels, not {}", kMaxCoordinate, value);
      }
    }
  }
}

Plane plane_of(SliceRequest const& request, Extent3 volume) {
  if (auto const* plane = std::get_if<Plane>(&request.plane)) return *plane;
  auto const [axis, wanted] = std::get<AxisPlane>(request.plane);
  auto const which = static_cast<std::size_t>(axis);
  int const size = std::array{volume.columns, volume.rows, volume.slices}.at(which);
  double const index = wanted.value_or(size / 2);
  if (index >= size) {
    fail(ErrorCode::kInvalidArgument, "{} is {}, but the volume has 0 to {} that way", "xyz"[which],
         *wanted, size - 1);
  }
  if (axis == Axis::kX) return {{0, 0, index}, {1, 0, 0}, {0, 1, 0}, volume.slices, volume.rows};
  if (axis == Axis::kY) return {{0, index, 0}, {1, 0, 0}, {0, 0, 1}, volume.slices, volume.columns};
  return {{index, 0, 0}, {0, 1, 0}, {0, 0, 1}, volume.rows, volume.columns};
}

Queue& Renderer::queue_on(std::shared_ptr<Backend> const& backend) {
  auto found = queues_.find(backend);
  if (found == queues_.end()) {
    found = queues_.emplace(backend, backend->make_queue(Priority::kUrgent)).first;
  }
  return *found->second;
}

void Renderer::finish() {
  for (auto const& [backend, queue] : queues_) queue->finish();
}

void Renderer::drain() {
  for (auto const& [backend, queue] : queues_) queue->drain();
}

Image Renderer::draw(Canvas& canvas, std::shared_ptr<Snapshot const> snapshot, Plane const& plane,
                     Encoding const& encoding) {
  auto const basis = std::exchange(canvas.basis, nullptr);  // It stays so if anything throws.
  require_orbit(snapshot->shards.front().input);
  std::size_t const views = snapshot->slots.size();
  std::vector<FilteredViews> changes;
  if (basis && !snapshot->resolved.volume.helix &&
      basis->provenance.revision == snapshot->provenance.revision &&
      basis->resolved == snapshot->resolved && canvas.plane == plane &&
      canvas.updates < kMaxUpdates && canvas.changes < kMaxTurnovers * views) {
    changes = difference(*basis, *snapshot);
    if (changes.front().views.size() >= views) changes.clear();
  }
  bool const afresh = changes.empty();
  canvas.updates = afresh ? 0 : canvas.updates + 1;
  canvas.changes = afresh ? 0 : canvas.changes + changes.front().views.size();
  canvas.plane = plane;
  if (!basis || basis->resolved != snapshot->resolved) canvas.sums.clear();
  canvas.sums.resize(snapshot->shards.size());

  Image image{.rows = plane.rows, .columns = plane.columns, .plane = plane};
  Grid const grid = snapshot->resolved.volume.grid.part(plane);
  if (snapshot->twin && !canvas.twin) canvas.twin = snapshot->twin->crew->claim();
  cluster::Errand errand(snapshot->twin, errands::kSlice, canvas.twin ? canvas.twin->name : 0,
                         plane);
  bool const narrows = encoding.dtype.value_or(DType::kFloat32) != DType::kFloat32 &&
                       !snapshot->divided() &&
                       snapshot->shards.front().backend->info().discrete_memory;
  std::vector<std::shared_ptr<std::byte>> parts;
  try {
    for (std::size_t i = 0; i < snapshot->shards.size(); ++i) {
      auto const& [backend, input] = snapshot->shards[i];
      if (!touches(grid, input)) continue;
      Buffer& sums = canvas.sums[i];
      if (sums.bytes() != image.bytes()) {
        sums = {};
        sums = backend->allocate(image.bytes(), Memory::kDevice);
      }
      Queue& queue = queue_on(backend);
      if (input.helix) {
        backproject_helix(Scratch(*backend, queue), input, grid, snapshot->resolved.volume.options,
                          sums.as<float>());
      } else if (afresh || !changes[i].views.empty()) {
        backproject(queue, afresh ? input : changes[i], grid, snapshot->resolved.volume.options,
                    {sums.data(), DType::kFloat32, !afresh});
      }
      if (narrows) {
        encode_on_device(*backend, queue, *pinned_, sums.as<float>(), encoding, image);
      } else {
        queue.copy(parts.emplace_back(pinned_->take(image.bytes())).get(), sums.data(),
                   image.bytes());
      }
    }
    finish();
  } catch (...) {
    drain();
    throw;
  }

  if (!image.pixels) {
    if (parts.empty())
      std::memset(parts.emplace_back(pinned_->take(image.bytes())).get(), 0, image.bytes());
    add_up(parts, errand, grid.shape.count());
    image.pixels = std::move(parts.front());
  }
  errand.finish();
  image.provenance = snapshot->provenance;
  image.provenance.method = kMethodNames[static_cast<std::size_t>(Method::kDirect)];
  image.provenance.made_time = std::chrono::system_clock::now();
  canvas.basis = std::move(snapshot);
  return image;
}

Image Renderer::raw_rows(FrameSet const& set, int first_row, int rows) {
  FrameFormat const& format = set.layout->format;
  std::size_t const row_bytes = format.row_bytes();
  Image image{.rows = rows * static_cast<int>(set.frames.size()),
              .columns = format.columns,
              .dtype = format.dtype,
              .provenance = set.provenance()};
  image.provenance.unit = "counts";
  // Sinograms grow with each frame; a few sizes of buffer serve them all.
  auto const pixels = pinned_->take(std::bit_ceil(image.bytes()));
  RowRange const wanted{first_row, first_row + rows};
  auto const place = [&](std::size_t frame, int row) {
    return pixels.get() + (frame * rows + row - first_row) * row_bytes;
  };
  std::vector<FrameMark> marks;
  marks.reserve(set.frames.size());
  for (HeldFrame const& frame : set.frames) marks.push_back(frame.mark());
  cluster::Errand errand(set.twin, errands::kRawRows, wanted, marks);
  std::vector<Band> const& bands = set.layout->bands;
  try {
    for (std::size_t band = 0; band < bands.size(); ++band) {
      RowRange const some = overlap(wanted, bands[band].rows.own);
      for (std::size_t i = 0; count_of(some) > 0 && i < set.frames.size(); ++i) {
        queue_on(bands[band].backend)
            .copy(place(i, some.first),
                  set.frames[i].pixels.raw.rows(bands, band) +
                      (some.first - bands[band].rows.own.first) * row_bytes,
                  count_of(some) * row_bytes);
      }
    }
    finish();
  } catch (...) {
    drain();
    throw;
  }
  for (int rank = 1; rank < errand.count(); ++rank) {
    RowRange const some = overlap(wanted, set.layout->shards[rank].own);
    if (count_of(some) == 0) continue;
    cluster::Message share = errand.receive(rank);
    std::byte const* const from = share.view().data();
    std::size_t const bytes = count_of(some) * row_bytes;
    for (std::size_t i = 0; i < set.frames.size(); ++i) {
      std::memcpy(place(i, some.first), from + i * bytes, bytes);
    }
  }
  errand.finish();
  image.pixels = pixels;
  return image;
}

std::vector<PixelCalibration> Renderer::calibration_rows(FrameSet const& set, RowRange rows) {
  std::size_t const columns = set.layout->format.columns;
  std::vector<PixelCalibration> pixels(count_of(rows) * columns);
  auto const place = [&](RowRange some) { return &pixels[(some.first - rows.first) * columns]; };
  cluster::Errand errand(set.twin, errands::kCalibrationRows, rows);
  for (std::size_t i = 0; i < set.layout->bands.size(); ++i) {
    Band const& band = set.layout->bands[i];
    RowRange const some = overlap(rows, band.rows.own);
    if (count_of(some) == 0) continue;
    Queue& queue = queue_on(band.backend);
    DrainOnExit const drain(queue);
    queue.copy(place(some),
               (*set.calibrations)[i].pixels() + (some.first - band.rows.own.first) * columns,
               sizeof(PixelCalibration) * count_of(some) * columns);
  }
  for (int rank = 1; rank < errand.count(); ++rank) {
    RowRange const some = overlap(rows, set.layout->shards[rank].own);
    if (count_of(some) == 0) continue;
    std::ranges::copy(errand.receive(rank).view<PixelCalibration>(), place(some));
  }
  errand.finish();
  return pixels;
}

}  // namespace halfturn
