#include <fmt/core.h>

#include <utility>

#include "pipeline/stream/wire/array10.h"
#include "pipeline/stream/wire/labels.h"

namespace halfturn {
namespace {

using enum Protocol;

/// A further member of an object, or nothing.
template <class Number>
std::string member(std::string_view key, std::optional<Number> const& value) {
  return value ? fmt::format(R"(,"{}":{})", key, *value) : std::string();
}

class Array10Encoder final : public Encoder {
 public:
  Array10Encoder(Protocol variant, Compression compression)
      : variant_(variant), compression_(compression) {}

 private:
  OwnedMessage frame(Frame const& frame) override {
    FrameHeader const& header = frame.header;
    auto [rows, columns, dtype] = header.format;
    if (variant_ == kAdzmqLegacy) std::swap(rows, columns);
    bool const counts_apart = variant_ == kArray10 || variant_ == kGigafrost;
    std::string text = fmt::format(
        R"({{{}"shape":[{},{}],"type":"{}","frame":{}{}}})", htype(), rows, columns, name_of(dtype),
        counts_apart ? header.number : shared_number(header), own_members(header));
    return {
        OwnedPart::of(std::move(text)),
        pixels_of(frame, compression_, variant_ == kMaxIv ? Framing::kWithHeader : Framing::kBare)};
  }

  std::vector<OwnedMessage> start(ScanStart const& start) override {
    return notice(kStartHtype,
                  member("scan", start.scan) + member("projections", start.projections) +
                      setting_members(start),
                  "header");
  }

  std::vector<OwnedMessage> end(ScanEnd const& end) override {
    return notice(kEndHtype, member("scan", end.scan) + member("last_frame", end.last_frame),
                  "series_end");
  }

  /// Only we and MAX IV have starts and ends.
  std::vector<OwnedMessage> notice(std::string_view our_htype, std::string members,
                                   std::string_view maxiv_htype) {
    if (variant_ != kArray10 && variant_ != kMaxIv) return {};
    if (variant_ == kMaxIv) members = message_number();
    return {{OwnedPart::of(fmt::format(R"({{"htype":"{}"{}}})",
                                       variant_ == kMaxIv ? maxiv_htype : our_htype, members))}};
  }

  std::string_view htype() const {
    if (variant_ == kGigafrost) return "";
    if (variant_ == kMaxIv) return R"("htype":"image",)";
    return variant_ == kAdzmqLegacy ? R"("htype":["array-1.0"],)" : R"("htype":"array-1.0",)";
  }

  std::string own_members(FrameHeader const& header) {
    std::string_view const compression =
        kCompressionNames.at(static_cast<std::size_t>(compression_));
    switch (variant_) {
      case kArray10:
        return label_members(header) + member("scan", header.scan);
      case kGigafrost:
        return fmt::format(R"(,"source":"gigafrost","image_attributes":{{"scan_index":{},)"
                           R"("image_is_complete":true}})",
                           type_number(header.type));
      case kAdzmq:
      case kAdzmqLegacy:
        return fmt::format(
            R"(,"encoding":"{}","ndattr":{{"FrameType":"{}"{}}})",
            compression_ == Compression::kNone ? "" : compression,
            std::array{"DarkField", "FlatField", "Projection"}.at(type_number(header.type)),
            member("Angle", header.angle_deg));
      case kMaxIv:
        return fmt::format(R"({},"compression":"{}")", message_number(), compression);
      default:
        return "";
    }
  }

  std::string message_number() { return fmt::format(R"(,"msg_number":{})", messages_++); }

  Protocol variant_;
  Compression compression_;
  std::uint64_t messages_ = 0;
};

}  // namespace

std::unique_ptr<Encoder> make_array10_encoder(Protocol variant, Compression compression) {
  return std::make_unique<Array10Encoder>(variant, compression);
}

}  // namespace halfturn
