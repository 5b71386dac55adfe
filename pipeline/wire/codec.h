#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "pipeline/frame/frame_feed.h"
#include "pipeline/frame/frame_source.h"

namespace halfturn {

/// The values of `--protocol`. "auto" recognises each message by its content.
inline constexpr std::array<std::string_view, 2> kProtocolNames{"auto", "array-1.0"};

// Limits on what a decoder takes, far above real use.
inline constexpr std::size_t kMaxHeaderBytes = std::size_t{1} << 20;
inline constexpr int kMaxHeaderDepth = 32;
inline constexpr int kMaxFrameEdge = 65536;
inline constexpr std::size_t kMaxFrameBytes = std::size_t{1} << 30;

/// One part of a multipart message, borrowed, at any alignment.
using Part = std::span<std::byte const>;

/// A frame whose header has been checked, and whose pixels still lie in the message.
struct WireFrame {
  FrameHeader header;
  Part payload;
  bool big_endian = false;

  /// Writes `header.format.bytes()` bytes in the host's order. This is the pixels' only copy.
  void unpack(std::byte* pixels) const;
};

/// Why a message is no frame, start or end.
struct Rejection {
  DiscardReason reason = DiscardReason::kMalformed;
  std::string detail;  ///< Short, printable ASCII.
};

using Decoded = std::variant<WireFrame, ScanStart, ScanEnd, Rejection>;

/// Reads the messages of one connection, in order. Bad input never throws.
class Decoder {
 public:
  virtual ~Decoder() = default;

  virtual Decoded decode(std::span<Part const> parts) = 0;
};

/// A part to be sent, which keeps its bytes alive.
struct OwnedPart {
  std::shared_ptr<std::byte const> data;
  std::size_t size = 0;

  Part bytes() const { return {data.get(), size}; }
};

class Encoder {
 public:
  virtual ~Encoder() = default;

  /// One message. Uncompressed pixels are shared with the item, not copied.
  virtual std::vector<OwnedPart> encode(FeedItem const& item) = 0;
};

/// Both throw `kInvalidArgument` for a name that is not in `kProtocolNames`.
std::unique_ptr<Decoder> make_decoder(std::string_view protocol);
std::unique_ptr<Encoder> make_encoder(std::string_view protocol);

/// Hands one decoded message to a sink.
void deliver(Decoded const& message, FrameSink& sink);

/// Hands an item to a sink as if it had crossed a socket, for tests and embedded use.
void deliver(FeedItem const& item, FrameSink& sink);

}  // namespace halfturn
