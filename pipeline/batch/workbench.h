#pragma once

#include <array>
#include <memory>
#include <optional>

#include "pipeline/recon/volume.h"
#include "pipeline/steps/chain.h"

namespace halfturn {

/// Keeps what is slow to set up from one reconstruction to the next. One thread uses it at a time.
class Workbench {
 public:
  enum class Ring { kInput, kOutput };

  /// The backend must outlive it.
  explicit Workbench(Backend& backend)
      : backend_(backend), queue_(backend.make_queue(Priority::kUrgent)) {}

  Backend& backend() const { return backend_; }
  Queue& queue() const { return *queue_; }

  // Each result lasts until the next call for one of its kind.
  Chain& chain(FilterSpec const& spec, int views);
  VolumeReconstructor& reconstructor(VolumePlan const& plan);
  std::byte* pinned(Ring ring, std::size_t bytes);

  /// For a chain whose steps are no longer what their names say.
  void forget_chain();

  /// Gives back all its memory.
  void clear();

 private:
  Backend& backend_;
  std::unique_ptr<Queue> queue_;
  FilterSpec spec_;  ///< That the chain was made for. It has been moved since.
  std::optional<Chain> chain_;
  std::optional<VolumeReconstructor> reconstructor_;
  std::array<Buffer, 2> rings_;
};

}  // namespace halfturn
