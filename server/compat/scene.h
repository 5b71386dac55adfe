#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <tuple>
#include <vector>

#include "pipeline/core/channel.h"
#include "pipeline/live/engine.h"
#include "server/compat/cube.h"

namespace halfturn::server {

/// What a viewer asks to be shown.
struct SceneRequest {
  struct Slice {
    Orientation orientation{};
    std::uint64_t serial = 0;  ///< A new one gets a new answer, even if nothing has moved.

    bool operator==(Slice const&) const = default;
  };

  std::map<int, Slice> slices;
  int slice_size = 0;   ///< 0: a pixel for each voxel.
  int volume_size = 0;  ///< 0: no volume.
};

inline constexpr int kMaxViewerSliceSize = 2048;
inline constexpr int kMaxViewerVolumeSize = 256;
inline constexpr int kUsualViewerVolumeSize = 128;

/// A square or a cube of values.
struct Picture {
  int size = 0;
  std::vector<float> values;
};

/// Keeps one viewer's slices and preview volume up to date. One thread uses it at a time.
class Scene {
 public:
  struct News {
    std::map<int, Picture> slices;
    std::optional<Picture> volume;
  };

  Scene(Engine& engine, bool first_slice_on_top)
      : engine_(engine), first_slice_on_top_(first_slice_on_top) {}
  ~Scene();

  /// What has changed since the last call. Waits up to `patience` if nothing has. Throws
  /// `kUnavailable` once the engine has stopped.
  News update(SceneRequest const& request, Duration patience);

 private:
  struct Watch {
    SceneRequest::Slice asked;
    Plane plane;
    std::unique_ptr<SliceWatch> watch;
  };

  class Collector;

  /// Tells one state of the window from another, together with the size of the volume.
  using Version =
      std::tuple<std::optional<std::int64_t>, std::uint64_t, std::uint64_t, std::uint64_t, int>;

  void aim(SceneRequest const& request, Cube const& cube);
  void take_slices(News& news);
  std::optional<Picture> take_volume();
  void start_volume(Cube const& cube, int size, Version const& version);

  Engine& engine_;
  bool first_slice_on_top_;

  Channel<bool> woken_{1};
  std::map<int, Watch> watches_;  ///< After what their calls use.

  std::shared_ptr<Job> job_;
  std::shared_ptr<Collector> collector_;
  Version version_;
  Instant job_start_;
  Instant next_volume_;
};

}  // namespace halfturn::server
