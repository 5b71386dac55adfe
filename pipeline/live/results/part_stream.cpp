#include "pipeline/live/results/part_stream.h"

#include <algorithm>

namespace halfturn {

PartStream::PartStream(ShardedVolume::Part const& part, FilteredViews const& input,
                       SolverInput const* measured, int block_slices, int piece_slices,
                       PinnedPool& pinned)
    : part_(part),
      input_(input),
      measured_(measured),
      block_slices_(block_slices),
      next_slice_(part.first_slice),
      slots_{pinned.take(piece_slices * part.plan.slice_bytes()),
             pinned.take(piece_slices * part.plan.slice_bytes())},
      lent_(slots_[1].get()),
      download_(*part.backend, Priority::kBackground, part.plan, part.end_slice - part.first_slice,
                block_slices, piece_slices) {
  download_.give(slots_[0].get());
}

Slab PartStream::step() {
  download_.give(lent_);
  for (; next_slice_ < part_.end_slice && download_.has_room(); next_slice_ += block_slices_) {
    download_.put(
        *part_.queue, next_slice_, std::min(block_slices_, part_.end_slice - next_slice_),
        [&](ArrayView block) { part_.reconstructor->run(input_, next_slice_, block, measured_); });
  }
  Download::Piece const piece = download_.take().value();
  lent_ = piece.voxels;
  piece.ready.wait();
  return {piece.first_slice, piece.slices, {lent_, piece.slices * part_.plan.slice_bytes()}};
}

}  // namespace halfturn
