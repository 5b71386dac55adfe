#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <variant>

#include "pipeline/live/results/job.h"
#include "pipeline/settings/resolve.h"

namespace halfturn {

/// A half-turn that the history holds.
struct HeldHalfTurn {
  Provenance frames;  ///< Only what concerns frames.
  /// What the present settings make of it. Empty where they do not fit, or it has no frames.
  std::optional<ResolvedSettings> resolved;
};

class VolumeWriter;
enum class OutputCompression;

struct WatchRequest {
  VolumeRequest volume;
  bool halves = false;  ///< Two volumes, one after the other: from the even and the odd views.
  std::optional<std::uint64_t> start;  ///< Empty: the next half-turn to complete.
  std::uint64_t count = 0;             ///< How many, missed ones included. 0: without end.

  /// If given, each volume goes to the writer that this opens, and to no place. Under MPI, the
  /// ranks then write their own slices.
  std::function<std::unique_ptr<VolumeWriter>(VolumeInfo const&)> open_output;
  OutputCompression compression{};  ///< That writer's.
};

/// `count` half-turns from `first` on will have no volume.
struct MissedHalfTurns {
  std::uint64_t first = 0;
  std::uint64_t count = 0;
  std::string reason;
};

/// A cursor into the history. Between calls it holds no frame or view, so a reader may take as long
/// as it likes. Watches that ask for the same volumes share the work. One thread uses it at a time.
class VolumeWatch {
 public:
  /// Where a volume is to go: the host, best pinned, or the device of `Engine::backend`.
  struct Destination {
    std::byte* data = nullptr;
    bool on_device = false;
  };

  /// Copies come in pieces of this size, so a destination may be pinned in such pieces.
  static constexpr std::size_t kPieceBytes = std::size_t{32} << 20;

  /// Gives room for so many bytes. What it throws counts as a failure to make the volume.
  using Place = std::function<Destination(std::size_t bytes)>;

  /// Nothing yet, half-turns that have no volume, or a volume that is whole in its place.
  using Step = std::variant<std::monostate, MissedHalfTurns, VolumeInfo>;

  virtual ~VolumeWatch() = default;

  /// Waits up to `timeout` for the next half-turn, and then makes its volume. `poll` is called now
  /// and then, and ends the work by throwing `kCancelled` or `kUnavailable`. Before the first
  /// volume, a request that is wrong or too large throws; later, such half-turns are missed.
  virtual Step next(Duration timeout, Place const& place, std::function<void()> const& poll) = 0;

  /// The number of the half-turn that comes next.
  virtual std::uint64_t position() const = 0;

  /// Whether the request's `count` has been reached.
  virtual bool done() const = 0;
};

}  // namespace halfturn
