#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "pipeline/cluster/link/crew.h"
#include "pipeline/live/results/part_stream.h"

namespace halfturn {

class VolumeWriter;
enum class OutputCompression;

/// Makes a volume slab by slab on the host, from the parts that this process's shards and the other
/// ranks make. One thread uses it at a time.
class VolumeStream {
 public:
  /// Takes all the memory that it will need, leaving `reserved_bytes` on each shard, or throws.
  VolumeStream(std::shared_ptr<Snapshot const> snapshot, VolumeRequest const& request,
               PinnedPool& pinned, std::size_t reserved_bytes,
               std::shared_ptr<WarmStart> const& previous);

  VolumeInfo const& info() const { return volume_.info(); }

  /// For a solver, whose work is done inside `step`, and for waiting on other ranks.
  void observe(SolverObserver const& observer);

  /// The next slab, which is valid until the next call. Nothing after the last.
  std::optional<Slab> step();

  /// In place of `step`: writes all slices. Each rank itself writes those that it alone makes.
  void write(VolumeWriter& output, OutputCompression compression);

  /// On the other ranks: does what rank 0's stream asks.
  static void follow(cluster::Meeting const& ranks, cluster::Message& order,
                     std::shared_ptr<Snapshot const> snapshot, PinnedPool& pinned,
                     std::size_t reserved_bytes, std::shared_ptr<WarmStart> const& previous);

 private:
  /// Gives slices in order. Where several give the same one, it is their sum.
  struct Source {
    RowRange slices;   ///< That it is yet to give.
    RowRange written;  ///< Those that it leaves out.
    PartStream* part = nullptr;
    int rank = 0;           ///< Where it has no part.
    cluster::Message sent;  ///< Likewise: holds `rest`.
    Slab rest;
  };

  void open_parts(VolumeRequest const& request, PinnedPool& pinned, std::size_t reserved_bytes,
                  std::shared_ptr<WarmStart> const& previous);
  void start_ranks(VolumeWriter const* output, OutputCompression compression);
  void fetch(Source& source);
  std::optional<Slab> step_as_made();
  Slab as_asked(Slab slab);

  std::shared_ptr<Snapshot const> snapshot_;
  std::vector<SolverInput> measured_;  ///< For each shard, where the snapshot has them.
  SolverObserver observer_;
  ShardedVolume volume_;
  std::deque<PartStream> parts_;
  std::optional<cluster::Errand> errand_;
  bool started_ = false;
  std::vector<Source> sources_;
  std::vector<std::byte> summed_;
  std::vector<std::byte> levels_;
};

}  // namespace halfturn
