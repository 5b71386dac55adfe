#pragma once

#include <atomic>
#include <deque>
#include <functional>

#include "pipeline/core/bounded_queue.h"
#include "pipeline/recon/volume.h"

namespace halfturn {

/// Brings a volume to the host while the rest of it is made. Two slabs on the device are made in
/// turn, and go in pieces to slots of pinned memory. One thread may `put` while another `take`s.
/// The queue that makes the slabs must be drained before this is destroyed.
class Download {
 public:
  struct Piece {
    std::byte* voxels = nullptr;
    Fence ready;  ///< Until it is reached, the voxels are not to be touched.
    Fence made;   ///< The part of that wait which is for the slab.
    int first_slice = 0;
    int slices = 0;
    int slab = 0;  ///< Counted from 0.
  };

  /// There will be no more than `all_slices`. The slots are yet to be given.
  Download(Backend& backend, Priority priority, VolumePlan const& plan, int all_slices,
           int slab_slices, int slot_slices);

  /// Whether `put` would not wait.
  bool has_room() { return free_slabs_.wait({}); }

  /// Waits for a free slab, into which `make` enqueues these slices on `queue`.
  void put(Queue& queue, int first_slice, int slices, std::function<void(ArrayView)> const& make);

  /// Waits for a slab and a slot, and starts every copy that has both. Empty once this is closed.
  std::optional<Piece> take();

  /// A new slot, or that of a piece which has been used. Any thread may give one.
  void give(std::byte* slot) { free_slots_.push(slot); }

  /// Ends all waits, and drops what has not been taken.
  void close();

 private:
  bool copy_piece();

  VolumePlan plan_;
  int slot_slices_;
  int slabs_put_ = 0;
  std::vector<Buffer> device_;
  std::unique_ptr<Queue> copies_;
  BoundedQueue<Piece> free_slabs_{SIZE_MAX};
  BoundedQueue<Piece> full_slabs_{SIZE_MAX};
  BoundedQueue<std::byte*> free_slots_{SIZE_MAX};
  std::atomic<bool> closed_ = false;
  std::optional<Piece> slab_;  ///< The one that is being copied.
  int slices_copied_ = 0;      ///< Of that.
  std::deque<Piece> pieces_;
};

}  // namespace halfturn
