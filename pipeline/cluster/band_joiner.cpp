#include "pipeline/cluster/band_joiner.h"

#include <algorithm>
#include <bit>

#include "pipeline/cluster/device_protocol.h"

namespace halfturn::cluster {
namespace {

using namespace std::chrono_literals;

/// How far the sources may lag each other.
constexpr Duration kPatience = 5s;

/// A band that another rank holds until this is destroyed.
class Band {
 public:
  Band(std::shared_ptr<Ranks> ranks, int rank, Message message)
      : notice(message.field<BandNotice>()),
        ranks_(std::move(ranks)),
        rank_(rank),
        message_(std::move(message)) {}
  Band(Band const&) = delete;
  Band& operator=(Band const&) = delete;

  ~Band() {
    if (held_) held_->remove(place_);
    ranks_->send(rank_, pack(Topic::kBands, notice.address));
  }

  /// Writes the rows that were sent along to their place in a frame, and stands for the others.
  void place(std::byte* frame, std::shared_ptr<HeldRows> held) {
    std::size_t const row_bytes = notice.format.row_bytes();
    std::byte* const band = frame + rank_ * notice.format.bytes();
    auto const rows = message_.range<int>();
    auto const pixels = message_.range();
    for (std::size_t i = 0; i < rows.size(); ++i) {
      std::memcpy(band + rows[i] * row_bytes, pixels.data() + i * row_bytes, row_bytes);
    }
    message_ = Message({});
    place_ = {band, notice.format.bytes()};
    held_ = std::move(held);
    held_->add({place_, std::bit_cast<std::byte const*>(notice.address | kMark)});
  }

  BandNotice const notice;
  Instant const arrival = Instant::clock::now();

 private:
  std::shared_ptr<Ranks> ranks_;
  int rank_;
  Message message_;
  std::span<std::byte const> place_;
  std::shared_ptr<HeldRows> held_;
};

/// The bands that one other rank has announced, in order. Thread-safe.
class Feed {
 public:
  Feed(std::shared_ptr<Ranks> ranks, int rank)
      : ranks_(std::move(ranks)),
        rank_(rank),
        status_{.endpoint = ranks_->name(rank)},
        listener_([this](std::stop_token const& stop) { listen(stop); }) {}

  SourceStatus status() const {
    std::scoped_lock const lock(mutex_);
    return status_;
  }

  /// Null where that band is lost: a later one has come instead, or none for too long. Bands before
  /// it belong to frames that rank 0 has lost, and are dropped.
  std::unique_ptr<Band> take(FrameKey const& key, std::stop_token const& stop) {
    std::unique_lock lock(mutex_);
    // Just after numbers have started again, a higher one may be left over from before.
    bool const in_series = std::exchange(last_wanted_, key).precedes(key);
    auto const find = [&] {
      return std::ranges::find_if(bands_,
                                  [&](auto const& band) { return band->notice.key == key; });
    };
    bool const settled = arrived_.wait_for(lock, stop, silent_ ? Duration() : kPatience, [&] {
      return find() != bands_.end() ||
             (in_series && !bands_.empty() && key.precedes(bands_.back()->notice.key));
    });
    if (!settled) {
      silent_ = true;
      bands_.clear();
    }
    auto const found = find();
    if (found == bands_.end()) return nullptr;
    auto band = std::move(*found);
    bands_.erase(bands_.begin(), found + 1);
    return band;
  }

  void drop_older_than(Instant time) {
    std::scoped_lock const lock(mutex_);
    while (!bands_.empty() && bands_.front()->arrival < time) bands_.pop_front();
  }

 private:
  void listen(std::stop_token const& stop) {
    try {
      while (auto message = ranks_->receive(Topic::kBands, rank_, stop)) {
        std::scoped_lock const lock(mutex_);
        if (message->field<BandNews>() == BandNews::kBand) {
          bands_.push_back(std::make_unique<Band>(ranks_, rank_, std::move(*message)));
          silent_ = false;
          arrived_.notify_one();
          continue;
        }
        auto const [connected, messages, bytes, disconnects] = message->field<BandSourceStatus>();
        status_ = {fmt::format("{} (rank {})", message->text(), rank_), connected, messages, bytes,
                   disconnects};
      }
    } catch (std::exception const& error) {
      ranks_->report(error);
    }
  }

  std::shared_ptr<Ranks> ranks_;
  int rank_;
  mutable std::mutex mutex_;
  std::condition_variable_any arrived_;
  SourceStatus status_;
  std::deque<std::unique_ptr<Band>> bands_;
  FrameKey last_wanted_;
  bool silent_ = false;  ///< It is not waited for again until it has sent something.
  std::jthread listener_;
};

class FeedStatus final : public FrameSource {
 public:
  explicit FeedStatus(std::shared_ptr<Feed const> feed) : feed_(std::move(feed)) {}

  void start(FrameSink&) override {}
  void stop() override {}
  SourceStatus status() const override { return feed_->status(); }

 private:
  std::shared_ptr<Feed const> feed_;
};

/// Stands between rank 0's own source and the sink, and works on that source's thread. That band is
/// the top one, so the source decodes it straight into the whole frame.
class Joiner final : public FrameSource, FrameSink {
 public:
  Joiner(std::shared_ptr<Ranks> ranks, std::unique_ptr<FrameSource> own, BandTerms const& terms,
         std::vector<std::shared_ptr<HeldRows>> held, std::vector<std::shared_ptr<Feed>> feeds)
      : ranks_(std::move(ranks)),
        terms_(terms),
        held_(std::move(held)),
        feeds_(std::move(feeds)),
        own_(std::move(own)) {}

  ~Joiner() override { Joiner::stop(); }

  void start(FrameSink& sink) override {
    sink_ = &sink;
    for (int rank = 1; rank < ranks_->count(); ++rank) {
      ranks_->send(rank, pack(Topic::kBands, terms_));
    }
    own_->start(*this);
  }

  void stop() override {
    stop_.request_stop();
    own_->stop();
  }

  SourceStatus status() const override { return own_->status(); }

  std::shared_ptr<std::byte> acquire(FrameHeader const& header) override {
    // What came long ago, while rank 0 had nothing to do, is from a scan that it has missed.
    Instant const recently = Instant::clock::now() - kPatience;
    if (last_frame_ < recently) {
      for (auto const& feed : feeds_) feed->drop_older_than(recently);
    }
    FrameHeader whole = header;
    whole.format.rows *= ranks_->count();
    auto pixels = sink_->acquire(whole);
    if (!pixels) take_bands(header);
    return pixels;
  }

  void submit(Frame frame) override {
    auto bands = take_bands(frame.header);
    for (int rank = 1; rank < ranks_->count(); ++rank) {
      if (!fits(bands[rank - 1].get(), rank, frame.header)) return;
    }
    // It came from `acquire`.
    auto* const pixels = const_cast<std::byte*>(frame.pixels.get());
    for (int rank = 1; rank < ranks_->count(); ++rank) bands[rank - 1]->place(pixels, held_[rank]);
    // A recorder keeps frames for longer than the other ranks have room for.
    if (terms_.whole_frames) bands.clear();
    // The bands go first, before the buffer can be used again.
    struct Whole {
      std::shared_ptr<std::byte const> pixels;
      std::vector<std::unique_ptr<Band>> bands;
    };
    frame.pixels = {std::make_shared<Whole>(Whole{frame.pixels, std::move(bands)}), pixels};
    frame.header.format.rows *= ranks_->count();
    sink_->submit(std::move(frame));
  }

  void discard(DiscardReason reason, std::string_view detail) override {
    sink_->discard(reason, detail);
  }
  void start_scan(ScanStart const& start) override { sink_->start_scan(start); }
  void end_scan(ScanEnd const& end) override { sink_->end_scan(end); }

 private:
  std::vector<std::unique_ptr<Band>> take_bands(FrameHeader const& header) {
    std::vector<std::unique_ptr<Band>> bands;
    bands.reserve(feeds_.size());
    for (auto const& feed : feeds_)
      bands.push_back(feed->take(FrameKey(header), stop_.get_token()));
    last_frame_ = Instant::clock::now();
    return bands;
  }

  /// Discards the frame where it does not.
  bool fits(Band const* band, int rank, FrameHeader const& header) {
    if (band != nullptr && band->notice.format == header.format) return true;
    auto const describe = [](FrameFormat const& format) {
      return fmt::format("{} x {} {}", format.rows, format.columns, name_of(format.dtype));
    };
    discard(DiscardReason::kWrongSize,
            band == nullptr
                ? fmt::format("frame {} lacks the band of {}", header.number, ranks_->name(rank))
                : fmt::format("bands must be alike, but frame {} has {} on rank 0 and {} on {}",
                              header.number, describe(header.format), describe(band->notice.format),
                              ranks_->name(rank)));
    return false;
  }

  std::shared_ptr<Ranks> ranks_;
  BandTerms terms_;
  std::vector<std::shared_ptr<HeldRows>> held_;
  std::vector<std::shared_ptr<Feed>> feeds_;
  FrameSink* sink_ = nullptr;
  Instant last_frame_;
  std::stop_source stop_;
  std::unique_ptr<FrameSource> own_;
};

}  // namespace

std::vector<std::unique_ptr<FrameSource>> join_bands(std::shared_ptr<Ranks> ranks,
                                                     std::unique_ptr<FrameSource> own,
                                                     BandTerms const& terms,
                                                     std::vector<std::shared_ptr<HeldRows>> held) {
  std::vector<std::shared_ptr<Feed>> feeds;
  std::vector<std::unique_ptr<FrameSource>> sources(1);
  for (int rank = 1; rank < ranks->count(); ++rank) {
    feeds.push_back(std::make_shared<Feed>(ranks, rank));
    sources.push_back(std::make_unique<FeedStatus>(feeds.back()));
  }
  sources.front() = std::make_unique<Joiner>(std::move(ranks), std::move(own), terms,
                                             std::move(held), std::move(feeds));
  return sources;
}

}  // namespace halfturn::cluster
