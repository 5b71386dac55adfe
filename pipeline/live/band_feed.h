#pragma once

#include <map>
#include <set>
#include <span>

#include "pipeline/cluster/link/meeting.h"
#include "pipeline/live/window_state.h"
#include "pipeline/steps/chain.h"

namespace halfturn {

/// Hands one band's chain the rows that it reads. A shard holds only its own rows of frames and
/// references, so those that a step or a bin reaches come from its neighbours when views are made.
/// Under MPI, every rank makes the same calls, even one that has no chain.
class BandFeed {
 public:
  struct Item {
    RawFrame raw;
    References::Around flats;  ///< Empty unless they are interpolated.
    FilterItem rest;           ///< Without those two.
  };

  /// `uploads`: some frames may lie on the host. Throws `kResourceExhausted`.
  BandFeed(ShardLayout const& layout, std::size_t band, int batch_frames, Queue& queue,
           bool uploads);

  /// What it takes beside the chain.
  static std::size_t device_bytes(Band const& band, int batch_frames);

  /// For all references that the next `run` names. Throws `kResourceExhausted` on all ranks.
  void prepare(cluster::Meeting const& ranks, Calibrations const& calibrations);

  /// Enqueues the frames, which have reached their devices. `chain` may be null.
  void run(cluster::Meeting const& ranks, Chain* chain, Calibrations const& calibrations,
           std::span<Item const> items);

 private:
  /// A frame, or one array of references.
  struct Picture {
    std::size_t row_bytes = 0;
    std::vector<std::byte const*> own;  ///< The rows of each of this process's bands.
    std::byte* joined = nullptr;        ///< Null: it is read in place.
  };

  Band const& band() const { return bands_[band_]; }
  void join(cluster::Meeting const& ranks, std::span<Picture const> pictures);
  std::vector<std::byte> download(std::size_t from, RowRange rows,
                                  std::span<Picture const> pictures);
  Calibration const* of_band(Calibrations const& calibrations) const;

  std::vector<Band> bands_;
  std::vector<ShardRows> shards_;
  std::size_t band_;
  std::size_t batch_frames_;
  bool crossing_;  ///< Some shard reads another's rows.
  Queue& queue_;
  std::map<std::size_t, std::unique_ptr<Queue>> neighbours_;  ///< On this process's other devices.
  Array<std::byte> frames_;
  std::map<Calibrations, std::optional<Calibration>> widened_;  ///< Empty where none are needed.
  std::set<Calibrations> wanted_;                               ///< Since the last `run`.
};

/// Runs one band of frames that are held, on the device or on the host, through `chain` into
/// `views`, each with its own references. Waits for `queue`, which is the chain's. A rank that
/// needs no views gives no chain, and only serves its neighbours.
void correct_frames(cluster::Meeting const& ranks, FrameSet const& set, std::size_t band,
                    Chain* chain, Queue& queue, std::span<void* const> views);

}  // namespace halfturn
