#include <algorithm>

#include "pipeline/stream/wire/codec.h"

namespace halfturn {
namespace {

/// `pixels` is the index of the part that has them.
void spoil(OwnedMessage& parts, std::size_t pixels, DamagedFrame::Damage damage) {
  constexpr std::size_t kStump = 8;
  switch (damage) {
    case DamagedFrame::Damage::kGarbledHeader:
      parts.front().size /= 2;
      break;
    case DamagedFrame::Damage::kShortPixels:
      parts[pixels].size -= 1;
      break;
    case DamagedFrame::Damage::kNoPixels:
      if (pixels == 0) parts.front().size = kStump;
      parts.resize(1);
      break;
  }
}

}  // namespace

std::vector<OwnedMessage> Encoder::encode(FeedItem const& item) {
  if (auto const* whole = std::get_if<Frame>(&item)) return {frame(*whole)};
  if (auto const* damaged = std::get_if<DamagedFrame>(&item)) {
    OwnedMessage parts = frame(damaged->frame);
    // In every protocol they follow all the parts that describe them, of which there are up to two.
    spoil(parts, std::min<std::size_t>(parts.size() - 1, 2), damaged->damage);
    return {parts};
  }
  if (auto const* ending = std::get_if<ScanEnd>(&item)) return end(*ending);
  references_ = projections_ = 0;
  return start(std::get<ScanStart>(item));
}

std::uint64_t Encoder::shared_number(FrameHeader const& header) {
  if (header.is_reference()) return projections_ + references_++;
  projections_ = std::max(projections_, header.number + 1);
  return header.number + references_;
}

OwnedPart Encoder::pixels_of(Frame const& frame, Compression compression, Framing framing) {
  FrameFormat const& format = frame.header.format;
  OwnedPart plain{frame.pixels, format.bytes()};
  if (compression == Compression::kNone) return plain;
  return OwnedPart::of(compress(compression, framing, plain.bytes(), size_of(format.dtype)));
}

}  // namespace halfturn
