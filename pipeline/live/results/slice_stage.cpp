#include "pipeline/live/results/slice_stage.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "pipeline/live/results/encode.h"
#include "pipeline/live/results/slice_limits.h"
#include "pipeline/live/results/slice_source.h"

namespace halfturn {

using namespace std::chrono_literals;

struct SliceStage::Bell {
  std::mutex mutex;
  std::condition_variable rung;
  bool ringing = false;

  void ring() {
    {
      std::scoped_lock const lock(mutex);
      ringing = true;
    }
    rung.notify_one();
  }
};

struct SliceStage::Mailbox {
  std::mutex mutex;
  std::condition_variable changed;
  SliceRequest request;
  std::uint64_t move = 1;
  std::optional<Image> image;  ///< The host encodes it only once it is taken.
  Instant full_since;
  std::string problem;
  bool closed = false;

  std::mutex notify_mutex;
  std::function<void()> notify;
  std::atomic<bool> ended{false};
};

namespace {

constexpr Duration kIdle = 1s;
constexpr Duration kLongestStale = 250ms;

class WatchHandle final : public SliceWatch {
 public:
  WatchHandle(std::shared_ptr<SliceStage::Mailbox> mailbox, std::shared_ptr<SliceStage::Bell> bell)
      : box_(std::move(mailbox)), bell_(std::move(bell)) {}

  ~WatchHandle() override {
    {
      std::scoped_lock const lock(box_->notify_mutex);
      box_->notify = nullptr;
    }
    box_->ended = true;
    bell_->ring();
  }

  std::optional<Image> next(Duration timeout) override {
    std::unique_lock lock(box_->mutex);
    box_->changed.wait_for(lock, timeout, [&] { return box_->closed || box_->image; });
    if (box_->closed) fail(ErrorCode::kUnavailable, "the engine has stopped");
    if (!box_->image) return std::nullopt;
    Image image = *std::exchange(box_->image, std::nullopt);
    Encoding const encoding = box_->request.encoding;
    lock.unlock();
    bell_->ring();
    DType const dtype = image.provenance.revision->settings.dtype;
    return encode(std::move(image), encoding, dtype);
  }

  void move(SliceRequest const& request) override {
    validate(request);
    {
      std::scoped_lock const lock(box_->mutex);
      box_->request = request;
      ++box_->move;
      box_->image.reset();
    }
    bell_->ring();
  }

  std::string problem() const override {
    std::scoped_lock const lock(box_->mutex);
    return box_->problem;
  }

 private:
  std::shared_ptr<SliceStage::Mailbox> box_;
  std::shared_ptr<SliceStage::Bell> bell_;
};

bool same_source(Provenance const& a, Provenance const& b) {
  return a.revision == b.revision && a.calibration == b.calibration && a.views == b.views &&
         a.scan == b.scan && a.first_frame == b.first_frame && a.last_frame == b.last_frame &&
         a.last_frame_time == b.last_frame_time;
}

}  // namespace

SliceStage::SliceStage(EngineOptions const& options, PublishedStates& states,
                       std::shared_ptr<PinnedPool> pinned)
    : options_(options),
      states_(states),
      bell_(std::make_shared<Bell>()),
      renderer_(std::move(pinned)) {}

std::unique_ptr<SliceWatch> SliceStage::watch(SliceRequest const& request,
                                              std::function<void()> notify) {
  validate(request);
  auto mailbox = std::make_shared<Mailbox>();
  mailbox->request = request;
  mailbox->notify = std::move(notify);
  {
    std::scoped_lock const lock(mutex_);
    std::erase_if(mailboxes_, [](auto const& weak) {
      auto const box = weak.lock();
      return !box || box->ended;
    });
    if (std::ssize(mailboxes_) >= options_.max_watched_slices) {
      fail(ErrorCode::kResourceExhausted, "{} slices are being watched, which is the limit",
           mailboxes_.size());
    }
    mailbox->closed = closed_;
    mailboxes_.push_back(mailbox);
    joining_.push_back(mailbox);
  }
  wake();
  return std::make_unique<WatchHandle>(std::move(mailbox), bell_);
}

int SliceStage::watches() const {
  std::scoped_lock const lock(mutex_);
  return static_cast<int>(std::ranges::count_if(mailboxes_, [](auto const& weak) {
    auto const box = weak.lock();
    return box && !box->ended;
  }));
}

Duration SliceStage::step() {
  {
    std::scoped_lock const lock(mutex_);
    for (auto& mailbox : std::exchange(joining_, {})) watches_.push_back({std::move(mailbox)});
  }
  std::erase_if(watches_, [](Watch const& watch) { return watch.mailbox->ended.load(); });
  Instant const began = options_.clock->now();
  if (watches_.empty()) return kIdle;
  if (began < rest_until_) return rest_until_ - began;

  auto const state = states_.read().published;
  Duration due = kIdle;
  rest_until_ = began;
  for (Watch& watch : watches_) due = std::min(due, update(watch, state));
  // Where slices and ingest share the processor, slices get half of it at most.
  if (options_.threads && !options_.backends.front()->info().discrete_memory) {
    Instant const now = options_.clock->now();
    rest_until_ = std::max(rest_until_, now + std::min(now - began, kLongestStale));
  }
  return due;
}

Duration SliceStage::update(Watch& watch, std::shared_ptr<WindowState const> const& state) {
  Mailbox& box = *watch.mailbox;
  if (!state) {  // Ingest needs the slots.
    watch.canvas = {};
    return kIdle;
  }
  Instant const now = options_.clock->now();
  std::unique_lock lock(box.mutex);
  SliceRequest const request = box.request;
  std::uint64_t const move = box.move;
  if (move == watch.move && watch.seen.lock() == state) return kIdle;
  if (box.image && options_.threads) {
    // The longer a reader has been away, the less often its image is renewed.
    Duration const interval = std::clamp<Duration>((now - box.full_since) / 4, 2ms, kLongestStale);
    if (interval > 20ms) watch.canvas = {};  // Its views would only take up memory.
    if (now - watch.drawn < interval) return watch.drawn + interval - now;
  }
  lock.unlock();

  bool const moved = std::exchange(watch.move, move) != move;
  watch.seen = state;
  std::optional<Image> image;
  std::string problem;
  try {
    auto snapshot = snapshot_for(request, *state);
    if (!moved && same_source(snapshot->provenance, watch.shown)) return kIdle;
    Plane const plane = plane_of(request, snapshot->resolved.volume.grid.shape);
    claim_memory(watch, *state, watched_slice_bytes(*snapshot, plane));
    Encoding const encoding{
        request.encoding.dtype.value_or(snapshot->provenance.revision->settings.dtype),
        request.encoding.range};
    FrameFormat const frames = snapshot->resolved.filter.raw;
    image = renderer_.draw(watch.canvas, std::move(snapshot), plane, encoding);
    if (options_.threads) {
      rest_until_ = std::min(rest_until_ + turn_of(*image, frames), now + kLongestStale);
    }
    watch.shown = image->provenance;
  } catch (Error const& error) {
    if (error.code() == ErrorCode::kDevice) throw;
    problem = error.what();
    watch.bytes = 0;
    watch.canvas = {};
    watch.shown = {};
  }
  watch.drawn = now;

  lock.lock();
  if (box.move != move) return {};
  box.problem = problem;
  if (!image) return kIdle;
  if (!box.image) box.full_since = now;
  box.image.swap(image);
  lock.unlock();
  box.changed.notify_all();
  std::scoped_lock const notifying(box.notify_mutex);
  if (box.notify) box.notify();
  return kIdle;
}

/// The smallest watches come first, so that a few large ones cannot shut out every viewer.
void SliceStage::claim_memory(Watch& watch, WindowState const& state, std::size_t bytes) {
  watch.bytes = 0;
  std::size_t const allowance = watched_slices_allowance(state);
  std::size_t total = bytes;
  for (Watch const& other : watches_) total += other.bytes <= bytes ? other.bytes : 0;
  if (total > allowance) {
    fail(ErrorCode::kResourceExhausted,
         "this slice needs {}, and watched slices may take {} together, of which {} are in use: "
         "watch fewer or smaller ones",
         format_bytes(bytes), format_bytes(allowance), format_bytes(total - bytes));
  }
  watch.bytes = bytes;
}

void SliceStage::wait(Duration timeout) {
  std::unique_lock lock(bell_->mutex);
  bell_->rung.wait_for(lock, timeout, [&] { return bell_->ringing; });
  bell_->ringing = false;
}

void SliceStage::wake() { bell_->ring(); }

void SliceStage::close() {
  std::scoped_lock const lock(mutex_);
  closed_ = true;
  for (auto const& weak : mailboxes_) {
    if (auto const box = weak.lock()) {
      std::scoped_lock const closing(box->mutex);
      box->closed = true;
      box->changed.notify_all();
    }
  }
}

}  // namespace halfturn
