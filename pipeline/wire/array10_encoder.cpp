#include <fmt/core.h>

#include <utility>

#include "pipeline/wire/array10.h"

namespace halfturn {
namespace {

OwnedPart text_part(std::string text) {
  auto const owner = std::make_shared<std::string>(std::move(text));
  return {{owner, reinterpret_cast<std::byte const*>(owner->data())}, owner->size()};
}

/// A further member of an object, or nothing. Doubles are printed so that they read back exactly.
template <class Number>
std::string member(std::string_view key, std::optional<Number> const& value) {
  return value ? fmt::format(R"(,"{}":{})", key, *value) : std::string();
}

std::vector<OwnedPart> parts_of(Frame const& frame) {
  FrameHeader const& header = frame.header;
  FrameFormat const& format = header.format;
  std::string text =
      fmt::format(R"({{"htype":"{}","shape":[{},{}],"type":"{}","frame":{})", kArrayHtype,
                  format.rows, format.columns, name_of(format.dtype), header.number);
  if (header.type) {
    text += fmt::format(R"(,"frame_type":"{}")",
                        kWireFrameTypes.at(static_cast<std::size_t>(*header.type)));
  }
  text += member("angle", header.angle_deg) + member("scan", header.scan) + "}";
  return {text_part(std::move(text)), {frame.pixels, format.bytes()}};
}

std::vector<OwnedPart> parts_of(ScanStart const& start) {
  return {text_part(fmt::format(R"({{"htype":"{}"{}{}}})", kStartHtype, member("scan", start.scan),
                                member("projections", start.projections)))};
}

std::vector<OwnedPart> parts_of(ScanEnd const& end) {
  return {text_part(fmt::format(R"({{"htype":"{}"{}{}}})", kEndHtype, member("scan", end.scan),
                                member("last_frame", end.last_frame)))};
}

std::vector<OwnedPart> parts_of(DamagedFrame const& damaged) {
  std::vector<OwnedPart> parts = parts_of(damaged.frame);
  switch (damaged.damage) {
    case DamagedFrame::Damage::kGarbledHeader:
      parts.front().size /= 2;
      break;
    case DamagedFrame::Damage::kShortPixels:
      parts.back().size -= 1;
      break;
    case DamagedFrame::Damage::kNoPixels:
      parts.pop_back();
      break;
  }
  return parts;
}

class Array10Encoder final : public Encoder {
 public:
  std::vector<OwnedPart> encode(FeedItem const& item) override {
    return std::visit([](auto const& message) { return parts_of(message); }, item);
  }
};

}  // namespace

std::unique_ptr<Encoder> make_array10_encoder() { return std::make_unique<Array10Encoder>(); }

}  // namespace halfturn
