#include "pipeline/stream/wire/codec.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "pipeline/core/error.h"
#include "pipeline/stream/wire/array10.h"
#include "pipeline/stream/wire/dectris.h"
#include "pipeline/stream/wire/tomopackets.h"

namespace halfturn {
namespace {

class AnyDecoder final : public Decoder {
 public:
  AnyDecoder(Protocol protocol, LabelFields const& fields)
      : chosen_(protocol), fields_(fields), dectris_(fields) {}

  Decoded decode(std::span<Part const> parts) override {
    try {
      return read(parts);
    } catch (BadMessage const& bad) {
      return bad.rejection();
    }
  }

  Protocol protocol() const override { return last_; }

 private:
  Decoded read(std::span<Part const> parts) {
    Part const first = parts.empty() ? Part{} : parts.front();
    auto const rest = parts.subspan(parts.empty() ? 0 : 1);
    last_ = chosen_;
    if (last_ == Protocol::kAuto && rest.empty()) {
      if (is_dectris_v2(first)) last_ = Protocol::kDectrisV2;
      if (is_acquisition_packet(first)) last_ = Protocol::kTomoPackets;
    }
    if (last_ == Protocol::kDectrisV2) return dectris_.read_v2(first);
    if (last_ == Protocol::kTomoPackets) return packets_.read(first);
    if ((last_ == Protocol::kAuto || last_ == Protocol::kStdDaq) && is_image_metadata(first)) {
      last_ = Protocol::kStdDaq;
      return read_image_metadata(first, rest);
    }
    Field const header = Field::from_json(first, "the first part");
    if (last_ == Protocol::kAuto) {
      last_ = is_dectris_v1(header) ? Protocol::kDectrisV1 : array10_variant(header);
    }
    if (last_ == Protocol::kDectrisV1) return dectris_.read_v1(header, rest);
    // The family's own name leaves the order of the shape to the header.
    return read_array10(header, rest, last_ == Protocol::kArray10 ? array10_variant(header) : last_,
                        fields_);
  }

  Protocol chosen_;
  Protocol last_ = Protocol::kAuto;
  LabelFields fields_;
  DectrisReader dectris_;
  TomoPacketsReader packets_;
};

void deliver(WireFrame const& frame, FrameSink& sink) {
  std::shared_ptr<std::byte> pixels = sink.acquire(frame.header);
  if (!pixels) return;
  try {
    frame.payload.unpack(frame.header.format, pixels.get());
  } catch (BadMessage const& bad) {
    sink.discard(bad.rejection().reason,
                 fmt::format("frame {}: {}", frame.header.number, bad.what()));
    return;
  }
  sink.submit({frame.header, std::move(pixels)});
}

}  // namespace

Protocol parse_protocol(std::string_view name) {
  auto const* found = std::ranges::find(kProtocolNames, name);
  if (found == kProtocolNames.end()) {
    fail(ErrorCode::kInvalidArgument, "there is no protocol \"{}\": choose from {}", name,
         fmt::join(kProtocolNames, ", "));
  }
  return static_cast<Protocol>(found - kProtocolNames.begin());
}

std::unique_ptr<Decoder> make_decoder(std::string_view protocol, LabelFields const& fields) {
  return std::make_unique<AnyDecoder>(parse_protocol(protocol), fields);
}

std::unique_ptr<Encoder> make_encoder(std::string_view protocol, EncoderOptions const& options) {
  Protocol const chosen = parse_protocol(protocol);
  bool const dectris = chosen == Protocol::kDectrisV1 || chosen == Protocol::kDectrisV2;
  Compression const compression =
      options.compression.value_or(dectris ? Compression::kBitshuffleLz4 : Compression::kNone);
  bool const adzmq = chosen == Protocol::kAdzmq || chosen == Protocol::kAdzmqLegacy;
  std::array const carried{true, dectris || adzmq || chosen == Protocol::kMaxIv, dectris || adzmq,
                           chosen == Protocol::kDectrisV2};
  if (auto const index = static_cast<std::size_t>(compression); !carried.at(index)) {
    fail(ErrorCode::kInvalidArgument, "the protocol {} has no compression {}", protocol,
         kCompressionNames.at(index));
  }
  if (dectris) return make_dectris_encoder(chosen, compression, options.outline);
  if (chosen == Protocol::kTomoPackets) return make_tomopackets_encoder(options.outline);
  return make_array10_encoder(chosen == Protocol::kAuto ? Protocol::kArray10 : chosen, compression);
}

void deliver(Decoded const& message, FrameSink& sink) {
  if (auto const* frame = std::get_if<WireFrame>(&message)) {
    deliver(*frame, sink);
  } else if (auto const* start = std::get_if<ScanStart>(&message)) {
    sink.start_scan(*start);
  } else if (auto const* end = std::get_if<ScanEnd>(&message)) {
    sink.end_scan(*end);
  } else if (auto const* rejection = std::get_if<Rejection>(&message)) {
    sink.discard(rejection->reason, rejection->detail);
  }
}

}  // namespace halfturn
