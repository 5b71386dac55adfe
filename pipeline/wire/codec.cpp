#include "pipeline/wire/codec.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "pipeline/core/byte_order.h"
#include "pipeline/core/error.h"
#include "pipeline/wire/array10.h"

namespace halfturn {
namespace {

void require_known(std::string_view protocol) {
  if (std::ranges::find(kProtocolNames, protocol) == kProtocolNames.end()) {
    fail(ErrorCode::kInvalidArgument, "there is no protocol \"{}\": choose from {}", protocol,
         fmt::join(kProtocolNames, ", "));
  }
}

}  // namespace

void WireFrame::unpack(std::byte* pixels) const {
  std::size_t const size = size_of(header.format.dtype);
  if (big_endian) {
    copy_swapped(payload.data(), payload.size() / size, size, pixels);
  } else {
    std::memcpy(pixels, payload.data(), payload.size());
  }
}

std::unique_ptr<Decoder> make_decoder(std::string_view protocol) {
  require_known(protocol);
  return make_array10_decoder();  // It tells the members of its family apart by itself.
}

std::unique_ptr<Encoder> make_encoder(std::string_view protocol) {
  require_known(protocol);
  return make_array10_encoder();
}

void deliver(Decoded const& message, FrameSink& sink) {
  if (auto const* frame = std::get_if<WireFrame>(&message)) {
    std::shared_ptr<std::byte> pixels = sink.acquire(frame->header);
    if (!pixels) return;
    frame->unpack(pixels.get());
    sink.submit({frame->header, std::move(pixels)});
  } else if (auto const* start = std::get_if<ScanStart>(&message)) {
    sink.start_scan(*start);
  } else if (auto const* end = std::get_if<ScanEnd>(&message)) {
    sink.end_scan(*end);
  } else {
    auto const& rejection = std::get<Rejection>(message);
    sink.discard(rejection.reason, rejection.detail);
  }
}

void deliver(FeedItem const& item, FrameSink& sink) {
  std::vector<OwnedPart> const owned = make_array10_encoder()->encode(item);
  std::vector<Part> parts(owned.size());
  std::ranges::transform(owned, parts.begin(), &OwnedPart::bytes);
  deliver(make_array10_decoder()->decode(parts), sink);
}

}  // namespace halfturn
