#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "pipeline/stream/frame/frame_feed.h"
#include "pipeline/stream/frame/frame_source.h"
#include "pipeline/stream/wire/payload.h"

namespace halfturn {

enum class Protocol {
  kAuto,  ///< Recognises each message by its content.
  kArray10,
  kGigafrost,
  kStdDaq,
  kAdzmq,
  kAdzmqLegacy,  ///< Before 1.4, whose shapes have the columns first.
  kMaxIv,
  kDectrisV1,
  kDectrisV2,
  kTomoPackets,
};

/// The values of `--protocol`, indexed by protocol.
inline constexpr std::array<std::string_view, 10> kProtocolNames{
    "auto",         "array-1.0", "gigafrost",  "std-daq",    "adzmq",
    "adzmq-legacy", "maxiv",     "dectris-v1", "dectris-v2", "tomopackets"};

/// Throws `kInvalidArgument`.
Protocol parse_protocol(std::string_view name);

/// A frame whose header has been checked, and whose pixels still lie in the message.
struct WireFrame {
  FrameHeader header;
  Payload payload;
};

/// A message that concerns only the decoder, or nobody. It is not counted.
struct Aside {};

using Decoded = std::variant<WireFrame, ScanStart, ScanEnd, Aside, Rejection>;

/// Where a site's headers have their labels: the name of an attribute, or a path such as
/// "ndattr.Theta". Empty: under our own keys.
struct LabelFields {
  std::string type;
  std::string angle;
};

/// The attributes in a JSON header that look like labels, for a user to confirm.
LabelFields guess_label_fields(Part header);

/// Reads the messages of one connection, in order. Bad input never throws.
class Decoder {
 public:
  virtual ~Decoder() = default;

  virtual Decoded decode(std::span<Part const> parts) = 0;

  /// What the last message was taken for. `kAuto` where it was like none.
  virtual Protocol protocol() const = 0;
};

class Encoder {
 public:
  virtual ~Encoder() = default;

  /// Mostly one message, but a protocol may have none for a start or an end, or several.
  /// Uncompressed pixels are shared with the item where the protocol allows, not copied.
  std::vector<OwnedMessage> encode(FeedItem const& item);

 protected:
  virtual OwnedMessage frame(Frame const& frame) = 0;
  virtual std::vector<OwnedMessage> start(ScanStart const& start) = 0;
  virtual std::vector<OwnedMessage> end(ScanEnd const& end) = 0;

  /// The frame's number on one counter for all types, which keeps the projections' gaps and order.
  std::uint64_t shared_number(FrameHeader const& header);

  static OwnedPart pixels_of(Frame const& frame, Compression compression, Framing framing);

 private:
  std::uint64_t references_ = 0;
  std::uint64_t projections_ = 0;
};

/// What some protocols have to announce before the first frame.
struct ScanOutline {
  FrameFormat format;
  int darks = 0;
  int flats = 0;
  std::vector<double> angles_deg;  ///< Of one scan or turn. Empty where they never repeat.
};

struct EncoderOptions {
  std::optional<Compression> compression;  ///< Empty: the protocol's usual one.
  ScanOutline outline;
};

/// Both throw `kInvalidArgument` for a name that is not in `kProtocolNames`, and the encoder for
/// what its protocol cannot carry.
std::unique_ptr<Decoder> make_decoder(std::string_view protocol, LabelFields const& fields = {});
std::unique_ptr<Encoder> make_encoder(std::string_view protocol,
                                      EncoderOptions const& options = {});

/// Hands one decoded message to a sink.
void deliver(Decoded const& message, FrameSink& sink);

}  // namespace halfturn
