#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "pipeline/core/clock.h"
#include "pipeline/stream/frame/frame_feed.h"
#include "pipeline/stream/transport/curve.h"
#include "pipeline/stream/transport/socket_kind.h"
#include "pipeline/stream/wire/codec.h"

namespace halfturn {

struct PublisherOptions {
  /// Frames are dealt to these in turn. When binding, port 0 picks one.
  std::vector<std::string> endpoints;
  SocketKind socket = SocketKind::kPubSub;
  bool bind = true;
  std::string protocol = "array-1.0";
  /// Wait for a slow or absent receiver. Otherwise its frames are dropped, as by a detector.
  bool lossless = true;
  /// How many receivers each endpoint must have before the first message goes.
  int receivers = 1;
  double frames_per_second = 0;                     ///< 0: as fast as they are taken.
  std::size_t queue_bytes = std::size_t{64} << 20;  ///< For each receiver.
  CurveKeys curve;
  EncoderOptions encoding;  ///< Its outline gets the publisher's format.
};

struct PublishCounts {
  std::uint64_t frames = 0;  ///< Handed to a socket, damaged ones included.
  std::uint64_t bytes = 0;
};

/// Sends frames as a detector does, without copying their pixels. Each endpoint has an I/O thread.
/// One thread uses a publisher at a time. Calls that wait return false once `stop` is requested.
class ZmqPublisher {
 public:
  /// Binds or connects at once, and throws as `make_zmq_source` does. `format` sizes the queues.
  ZmqPublisher(PublisherOptions const& options, FrameFormat const& format);
  /// Discards what has not been flushed.
  ~ZmqPublisher();

  /// With the ports that were picked.
  std::vector<std::string> endpoints() const;

  bool wait_for_receivers(std::stop_token const& stop = {});

  /// Waits for the receivers if that has not been done, and keeps to the rate.
  bool send(FeedItem const& item, std::stop_token const& stop = {});

  /// Waits until all that was sent has left this process.
  bool flush(std::stop_token const& stop = {});

  /// Sends a feed to its end, and flushes. `progress` is called after each frame.
  bool publish(FrameFeed& feed, std::stop_token const& stop = {},
               std::function<void(PublishCounts const&)> const& progress = {});

  PublishCounts counts() const { return counts_; }

 private:
  class Outlet;

  bool keep_to_rate(std::stop_token const& stop);

  PublisherOptions options_;
  std::unique_ptr<Encoder> encoder_;
  std::vector<std::unique_ptr<Outlet>> outlets_;
  bool started_ = false;
  std::optional<FrameType> last_type_;  ///< Absent after a start or an end.
  Instant due_;
  PublishCounts counts_;
};

}  // namespace halfturn
