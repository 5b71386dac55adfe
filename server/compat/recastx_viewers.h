#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "server/compat/scene.h"

namespace halfturn::server {

/// What one GUI has asked for.
struct RecastxWishes {
  bool acquiring = false;
  bool processing = false;
  /// A slice's serial is its timestamp. Until the GUI says, they are its first three.
  SceneRequest scene{{{0, {{0, 2, 0, 0, 0, 2, 0, -1, -1}, 0}},
                      {1, {{0, 0, 2, 2, 0, 0, -1, 0, -1}, 1}},
                      {2, {{2, 0, 0, 0, 2, 0, -1, -1, 0}, 2}}}};
  bool volume = false;
  int volume_size = kUsualViewerVolumeSize;
  std::uint32_t angle_count = 0;
  std::uint32_t columns = 0;
};

/// The GUIs that have called, each known by its connection, since the protocol has no other
/// identity. Thread-safe.
class RecastxViewers {
 public:
  struct Update {
    SceneRequest request;  ///< What `news` answers.
    Scene::News news;
  };

  explicit RecastxViewers(Engine& engine);

  RecastxWishes wishes(std::string const& peer);
  void edit(std::string const& peer, std::function<void(RecastxWishes&)> const& change);

  // These two wait a moment where there is nothing new, or the GUI would spin.
  Update next_update(std::string const& peer);
  std::optional<Image> next_projection(std::string const& peer);

 private:
  struct Viewer {
    RecastxWishes wishes;
    Instant seen;
    std::uint64_t projections = 0;  ///< The engine's count at the last one sent.
    std::mutex scene_mutex;
    std::unique_ptr<Scene> scene;
  };

  std::shared_ptr<Viewer> find(std::string const& peer);
  void release_idle_scenes();

  Engine& engine_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Viewer>> viewers_;
  std::jthread sweeper_;
};

}  // namespace halfturn::server
