#include "server/compat/recastx_viewers.h"

#include <algorithm>
#include <utility>

#include "pipeline/core/sleep.h"

namespace halfturn::server {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMaxViewers = 16;
constexpr auto kLongPoll = 100ms;
/// A GUI that has gone says nothing of it.
constexpr auto kIdle = 5s;

}  // namespace

RecastxViewers::RecastxViewers(Engine& engine)
    : engine_(engine), sweeper_([this](std::stop_token const& stop) {
        while (sleep_for(1s, stop)) release_idle_scenes();
      }) {}

std::shared_ptr<RecastxViewers::Viewer> RecastxViewers::find(std::string const& peer) {
  std::scoped_lock const lock(mutex_);
  if (!viewers_.contains(peer)) {
    if (viewers_.size() == kMaxViewers) {
      viewers_.erase(
          std::ranges::min_element(viewers_, {}, [](auto const& one) { return one.second->seen; }));
    }
    viewers_[peer] = std::make_shared<Viewer>();
  }
  viewers_[peer]->seen = Instant::clock::now();
  return viewers_[peer];
}

void RecastxViewers::release_idle_scenes() {
  std::scoped_lock const lock(mutex_);
  for (auto const& [peer, viewer] : viewers_) {
    if (viewer->wishes.processing && Instant::clock::now() - viewer->seen < kIdle) continue;
    if (std::unique_lock const free(viewer->scene_mutex, std::try_to_lock); free) {
      viewer->scene.reset();
    }
  }
}

RecastxWishes RecastxViewers::wishes(std::string const& peer) {
  auto const viewer = find(peer);
  std::scoped_lock const lock(mutex_);
  return viewer->wishes;
}

void RecastxViewers::edit(std::string const& peer,
                          std::function<void(RecastxWishes&)> const& change) {
  auto const viewer = find(peer);
  std::scoped_lock const lock(mutex_);
  change(viewer->wishes);
}

RecastxViewers::Update RecastxViewers::next_update(std::string const& peer) {
  RecastxWishes const wanted = wishes(peer);
  if (!wanted.processing) {
    std::this_thread::sleep_for(kLongPoll);
    return {};
  }
  Update update{wanted.scene};
  update.request.volume_size = wanted.volume ? wanted.volume_size : 0;
  auto const viewer = find(peer);
  std::scoped_lock const lock(viewer->scene_mutex);
  if (!viewer->scene) viewer->scene = std::make_unique<Scene>(engine_, true);
  update.news = viewer->scene->update(update.request, kLongPoll);
  return update;
}

std::optional<Image> RecastxViewers::next_projection(std::string const& peer) {
  std::this_thread::sleep_for(kLongPoll);  // Which also holds previews to ten a second.
  auto const viewer = find(peer);
  std::uint64_t const projections = engine_.status().frames.projections;
  {
    std::scoped_lock const lock(mutex_);
    if (!viewer->wishes.acquiring && !viewer->wishes.processing) return std::nullopt;
    if (std::exchange(viewer->projections, projections) == projections) return std::nullopt;
  }
  return engine_.latest_frame();
}

}  // namespace halfturn::server
