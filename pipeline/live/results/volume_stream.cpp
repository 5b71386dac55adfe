#include "pipeline/live/results/volume_stream.h"

#include <algorithm>
#include <bit>
#include <climits>

#include "pipeline/io/output_share.h"
#include "pipeline/live/ranks/errands.h"
#include "pipeline/live/results/encode.h"
#include "pipeline/live/results/unfiltered_views.h"
#include "pipeline/live/shard_layout.h"

// Another rank says which slices it makes, and is told which of them to write. It then sends
// `News`, and is told of each slab that has been taken.

namespace halfturn {
namespace {

constexpr std::size_t kPieceBytes = std::size_t{16} << 20;
constexpr std::size_t kBlockBytes = std::size_t{256} << 20;
constexpr int kKernelSlices = 64;  // The kernels lose speed on fewer.
/// By how much the other ranks together may be ahead of rank 0, which holds it.
constexpr std::size_t kAheadBytes = std::size_t{4} << 30;

enum class News : std::uint8_t { kSlab, kSolverStep, kWritten };

auto plain_fields(auto& request) {
  return std::tie(request.box, request.binning, request.dtype, request.method, request.iterations,
                  request.non_negative, request.start, request.support_radius,
                  request.regularisation, request.value_range);
}

/// Takes slices from the front of `slab`.
Slab cut(Slab& slab, int slices) {
  std::size_t const bytes = slab.voxels.size() / slab.slices * slices;
  Slab const front{slab.first_slice, slices, slab.voxels.first(bytes)};
  slab = {slab.first_slice + slices, slab.slices - slices, slab.voxels.subspan(bytes)};
  return front;
}

}  // namespace

VolumeStream::VolumeStream(std::shared_ptr<Snapshot const> snapshot, VolumeRequest const& request,
                           PinnedPool& pinned, std::size_t reserved_bytes,
                           std::shared_ptr<WarmStart> const& previous)
    : snapshot_(std::move(snapshot)), volume_(*snapshot_, request, snapshot_->provenance.views) {
  if (snapshot_->twin) {
    VolumeRequest sent = request;
    sent.method = volume_.method();
    SupportMask const& support = request.support ? *request.support : SupportMask{};
    errand_.emplace(snapshot_->twin, errands::kVolume, plain_fields(sent), support.shape,
                    support.bits, previous != nullptr);
  }
  if (!volume_.parts().empty()) open_parts(request, pinned, reserved_bytes, previous);
  for (int rank = 1; errand_ && rank < errand_->count(); ++rank) {
    sources_.push_back({.slices = errand_->receive(rank).read<RowRange>(), .rank = rank});
  }
}

void VolumeStream::open_parts(VolumeRequest const& request, PinnedPool& pinned,
                              std::size_t reserved_bytes,
                              std::shared_ptr<WarmStart> const& previous) {
  for (std::size_t i = 0; snapshot_->measured && i < snapshot_->shards.size(); ++i) {
    SolverInput& input = measured_.emplace_back(snapshot_->measured->shards[i].input);
    input.support = request.support;
    input.previous = previous;
  }
  ShardedVolume::Part const& first = volume_.parts().front();
  std::size_t const slice_bytes = first.plan.slice_bytes();
  auto const slices_in = [&](std::size_t bytes) {
    return static_cast<int>(std::bit_floor(std::max<std::size_t>(bytes / slice_bytes, 1)));
  };
  int block_slices = std::min({first.plan.step_slices, info().shape.slices,
                               std::max(kKernelSlices, slices_in(kBlockBytes))});
  auto const piece_slices = [&] { return std::min(block_slices, slices_in(kPieceBytes)); };
  auto const other_bytes = [&] {
    bool const discrete = first.backend->info().discrete_memory;
    return reserved_bytes + (discrete ? 0 : 2 * piece_slices() * slice_bytes);
  };
  while (block_slices > 1 && !volume_.has_room(2 * block_slices, other_bytes())) block_slices /= 2;
  volume_.allocate(2 * block_slices, other_bytes());

  for (ShardedVolume::Part const& part : volume_.parts()) {
    parts_.emplace_back(part, snapshot_->shards[part.shard].input,
                        measured_.empty() ? nullptr : &measured_[part.shard], block_slices,
                        piece_slices(), pinned);
    sources_.push_back({.slices = {part.first_slice, part.end_slice}, .part = &parts_.back()});
  }
}

void VolumeStream::observe(SolverObserver const& observer) {
  observer_ = observer;
  for (SolverInput& input : measured_) input.observer = observer;
}

/// Parts lie in order, so a rank shares slices only with those next to it, or else all with all.
void VolumeStream::start_ranks(VolumeWriter const* output, OutputCompression compression) {
  if (std::exchange(started_, true) || !errand_) return;
  SharedOutput const shared = output != nullptr ? output->share() : SharedOutput{};
  for (Source& source : sources_) {
    if (source.part != nullptr) continue;
    RowRange own = output != nullptr ? source.slices : RowRange{};
    for (Source const& other : sources_) {
      if (&other == &source || count_of(other.slices) == 0) continue;
      if (&other < &source) own.first = std::max(own.first, other.slices.end);
      if (&other > &source) own.end = std::min(own.end, other.slices.first);
    }
    if (count_of(own) > 0) source.written = own;
    errand_->send(source.rank, source.written, shared, compression);
  }
}

void VolumeStream::fetch(Source& source) {
  if (source.part != nullptr) {
    source.rest = source.part->step();
    return;
  }
  while (true) {
    source.sent = errand_->receive(source.rank, observer_.poll);
    if (source.sent.read<News>() == News::kSlab) break;
    if (observer_.on_step) observer_.on_step(source.sent.read<SolverStep>());
  }
  source.rest = {source.slices.first, source.sent.read<int>(), source.sent.view()};
  errand_->send(source.rank, source.rest.voxels.size());
}

std::optional<Slab> VolumeStream::step_as_made() {
  int first = INT_MAX;
  for (Source& source : sources_) {
    if (source.slices.first == source.written.first) source.slices.first = source.written.end;
    if (count_of(source.slices) > 0) first = std::min(first, source.slices.first);
  }
  if (first == INT_MAX) return std::nullopt;

  int slices = INT_MAX;
  std::vector<Source*> givers;
  for (Source& source : sources_) {
    if (count_of(source.slices) == 0) continue;
    bool const gives = source.slices.first == first;
    if (gives && source.rest.slices == 0) fetch(source);
    if (gives) givers.push_back(&source);
    slices = std::min(slices, gives ? source.rest.slices : source.slices.first - first);
  }
  for (Source* giver : givers) giver->slices.first += slices;
  if (givers.size() == 1) return cut(givers.front()->rest, slices);

  DType const dtype = volume_.made_dtype();
  std::vector<float> sums(std::size_t{1} * slices * info().shape.rows * info().shape.columns);
  for (Source* giver : givers) add_values(sums, cut(giver->rest, slices).voxels.data(), dtype);
  summed_.resize(sums.size() * size_of(dtype));
  store_values(sums, dtype, summed_.data());
  return Slab{first, slices, summed_};
}

Slab VolumeStream::as_asked(Slab slab) {
  if (volume_.made_dtype() == info().dtype) return slab;
  levels_.resize(slab.slices * info().slice_bytes());
  store_levels(
      {reinterpret_cast<float const*>(slab.voxels.data()), slab.voxels.size() / sizeof(float)},
      info().dtype, *info().value_range, levels_.data());
  return {slab.first_slice, slab.slices, levels_};
}

std::optional<Slab> VolumeStream::step() {
  start_ranks(nullptr, OutputCompression::kNone);
  if (std::optional<Slab> const slab = step_as_made()) return as_asked(*slab);
  if (errand_) errand_->finish();
  return std::nullopt;
}

void VolumeStream::write(VolumeWriter& output, OutputCompression compression) {
  start_ranks(&output, compression);
  while (std::optional<Slab> const slab = step_as_made()) {
    if (observer_.poll) observer_.poll();
    output.write(slab->first_slice, slab->slices, as_asked(*slab).voxels.data());
  }
  for (Source const& source : sources_) {
    while (count_of(source.written) > 0) {
      cluster::Message news = errand_->receive(source.rank, observer_.poll);
      if (news.read<News>() != News::kWritten) continue;
      output.take(news.read<WrittenShare>());
      break;
    }
  }
  if (errand_) errand_->finish();
}

void VolumeStream::follow(cluster::Meeting const& ranks, cluster::Message& order,
                          std::shared_ptr<Snapshot const> snapshot, PinnedPool& pinned,
                          std::size_t reserved_bytes, std::shared_ptr<WarmStart> const& previous) {
  VolumeRequest request;
  SupportMask support;
  bool warm = false;
  order.read_into(plain_fields(request));
  order.read_into(std::tie(support.shape, support.bits, warm));
  if (!support.bits.empty()) request.support = std::make_shared<SupportMask>(std::move(support));
  VolumeStream stream(std::move(snapshot), request, pinned, reserved_bytes,
                      warm ? previous : nullptr);
  stream.observe({[&] { ranks.require_open(); },
                  [&](SolverStep const& step) { ranks.send(0, News::kSolverStep, step); }});
  ranks.send(0, stream.sources_.empty() ? RowRange{} : stream.sources_.front().slices);

  RowRange written;
  SharedOutput shared;
  VolumeDescription description{stream.info().shape, stream.info().dtype};
  ranks.receive(0).read_into(std::tie(written, shared, description.compression));
  std::optional<OutputShare> output;
  if (count_of(written) > 0) output.emplace(std::move(shared), description);

  std::size_t ahead = 0;
  while (std::optional<Slab> slab = stream.step_as_made()) {
    ranks.require_open();
    while (slab->slices > 0) {
      int const first = slab->first_slice;
      int const border = first < written.first ? written.first : written.end;
      Slab const some =
          cut(*slab, first < border ? std::min(slab->slices, border - first) : slab->slices);
      if (first >= written.first && first < written.end) {
        output->write(first, some.slices, stream.as_asked(some).voxels.data());
        continue;
      }
      while (ahead > kAheadBytes / ranks.count()) ahead -= ranks.receive(0).read<std::size_t>();
      ranks.send(0, News::kSlab, some.slices, some.voxels);
      ahead += some.voxels.size();
    }
  }
  if (output) ranks.send(0, News::kWritten, output->close());
}

}  // namespace halfturn
