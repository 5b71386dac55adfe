#include "pipeline/recon/download.h"

#include <algorithm>

namespace halfturn {

Download::Download(Backend& backend, Priority priority, VolumePlan const& plan, int all_slices,
                   int slab_slices, int slot_slices)
    : plan_(plan), slot_slices_(slot_slices), copies_(backend.make_queue(priority)) {
  for (int left = all_slices; left > 0 && device_.size() < 2; left -= slab_slices) {
    std::size_t const bytes = std::min(slab_slices, left) * plan.slice_bytes();
    free_slabs_.push({device_.emplace_back(backend.allocate(bytes, Memory::kDevice)).data()});
  }
}

void Download::put(Queue& queue, int first_slice, int slices,
                   std::function<void(ArrayView)> const& make) {
  auto const slab = free_slabs_.pop();
  if (!slab || closed_) return;
  queue.wait(slab->ready);
  make(plan_.slices_in(slab->voxels, slices));
  full_slabs_.push({slab->voxels, {}, queue.fence(), first_slice, slices, slabs_put_++});
}

bool Download::copy_piece() {
  if (!slab_) slab_ = full_slabs_.pop();
  auto const slot = free_slots_.pop();
  if (!slab_ || !slot || closed_) return false;
  int const slices = std::min(slot_slices_, slab_->slices - slices_copied_);
  copies_->wait(slab_->made);
  copies_->copy(*slot, slab_->voxels + slices_copied_ * plan_.slice_bytes(),
                slices * plan_.slice_bytes());
  pieces_.push_back({*slot, copies_->fence(), slab_->made, slab_->first_slice + slices_copied_,
                     slices, slab_->slab});
  slices_copied_ += slices;
  if (slices_copied_ == slab_->slices) {
    free_slabs_.push({slab_->voxels, pieces_.back().ready});
    slab_.reset();
    slices_copied_ = 0;
  }
  return true;
}

std::optional<Download::Piece> Download::take() {
  while (pieces_.empty() || ((slab_ || full_slabs_.wait({})) && free_slots_.wait({}))) {
    if (!copy_piece()) return std::nullopt;
  }
  Piece piece = std::move(pieces_.front());
  pieces_.pop_front();
  return piece;
}

void Download::close() {
  closed_ = true;
  free_slabs_.close();
  full_slabs_.close();
  free_slots_.close();
}

}  // namespace halfturn
