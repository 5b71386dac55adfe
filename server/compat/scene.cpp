#include "server/compat/scene.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace halfturn::server {
namespace {

using namespace std::chrono_literals;

/// Viewers take the range and the histogram of what they get.
void append_finite(std::span<std::byte const> bytes, std::vector<float>& values) {
  std::size_t const first = values.size();
  values.resize(first + bytes.size() / sizeof(float));
  std::memcpy(&values[first], bytes.data(), bytes.size());
  for (float& value : std::span(values).subspan(first)) value = std::isfinite(value) ? value : 0;
}

}  // namespace

class Scene::Collector final : public VolumeSink {
 public:
  Collector(Cube const& cube, int size) : cube_(cube), picture_{size} {}

  void begin(VolumeInfo const& info) override {
    shape_ = info.shape;
    factor_ = 1 << info.binning;
  }

  void write(Slab const& slab) override { append_finite(slab.voxels, voxels_); }
  void finish() override {
    picture_.values = cube_.sample(voxels_, shape_, factor_, picture_.size);
  }

  Picture take() { return std::move(picture_); }

 private:
  Cube cube_;
  Picture picture_;
  Extent3 shape_;
  int factor_ = 1;
  std::vector<float> voxels_;
};

Scene::~Scene() {
  if (job_) job_->cancel();
}

Scene::News Scene::update(SceneRequest const& request, Duration patience) {
  EngineStatus const status = engine_.status();
  News news{.volume = take_volume()};
  if (status.resolved) {
    Cube const cube{status.resolved->volume.grid.shape, first_slice_on_top_};
    aim(request, cube);
    Version const version{status.scan, status.frames.projections, status.revision->number,
                          status.calibration.number, request.volume_size};
    if (request.volume_size > 0 && status.not_ready.empty() && !job_ && version != version_ &&
        Instant::clock::now() >= next_volume_) {
      start_volume(cube, request.volume_size, version);
    }
  }
  take_slices(news);
  if (!news.slices.empty() || news.volume) return news;
  woken_.pop(patience);
  take_slices(news);
  return news;
}

void Scene::aim(SceneRequest const& request, Cube const& cube) {
  std::erase_if(watches_, [&](auto const& entry) { return !request.slices.contains(entry.first); });
  int const size =
      std::min(request.slice_size > 0 ? request.slice_size : cube.edge(), kMaxViewerSliceSize);
  for (auto const& [id, asked] : request.slices) {
    Plane const plane = cube.plane(asked.orientation, size);
    auto const found = watches_.find(id);
    if (found != watches_.end() && found->second.asked == asked && found->second.plane == plane) {
      continue;
    }
    // Unlike a moved watch, a new one answers even where the plane is the same.
    watches_[id] = {asked, plane,
                    engine_.watch_slice({plane, {DType::kFloat32}}, [this] { woken_.push(true); })};
  }
}

void Scene::take_slices(News& news) {
  for (auto& [id, watched] : watches_) {
    if (auto const image = watched.watch->next(0ms)) {
      Picture& picture = news.slices[id] = {image->rows};
      append_finite({image->pixels.get(), image->bytes()}, picture.values);
    }
  }
}

std::optional<Picture> Scene::take_volume() {
  if (!job_ || !job_->wait(0ms)) return std::nullopt;
  // Previews take at most a quarter of the time.
  Instant const now = Instant::clock::now();
  next_volume_ = now + std::clamp<Duration>(3 * (now - job_start_), 200ms, 10s);
  bool const whole = std::exchange(job_, nullptr)->status().state == JobState::kSucceeded;
  auto const collector = std::exchange(collector_, nullptr);
  return whole ? std::optional(collector->take()) : std::nullopt;
}

void Scene::start_volume(Cube const& cube, int size, Version const& version) {
  VolumeRequest request{.dtype = DType::kFloat32, .method = Method::kAuto};
  while (request.binning < kMaxBinning && cube.edge() >> (request.binning + 1) >= size) {
    ++request.binning;
  }
  job_start_ = Instant::clock::now();
  try {
    collector_ = std::make_shared<Collector>(cube, size);
    job_ = engine_.start_volume(request, collector_);
    version_ = version;
  } catch (Error const& error) {
    if (error.code() == ErrorCode::kUnavailable) throw;
    next_volume_ = job_start_ + 1s;  // The window has just emptied, or the device is full.
  }
}

}  // namespace halfturn::server
