#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "pipeline/wire/array10.h"
#include "pipeline/wire/json_header.h"

namespace halfturn {
namespace {

using enum DiscardReason;

/// Beyond this, a double no longer resolves a thousandth of a degree.
constexpr double kLargestAngleDeg = 1e12;

DType read_dtype(JsonHeader const& header) {
  auto const dtype = parse_dtype(header.text("type").value_or("uint16"));
  if (!dtype || *dtype == DType::kFloat16) {
    header.refuse(kUnsupported, "type", "uint8, uint16, uint32 or float32");
  }
  return *dtype;
}

FrameFormat read_format(JsonHeader const& header) {
  auto const* shape = header.find("shape");
  auto const is_size = [](nlohmann::json const& edge) { return as_count(edge).value_or(0) > 0; };
  if (shape == nullptr || !shape->is_array() || shape->size() < 2 ||
      !std::all_of(shape->begin(), shape->end(), is_size)) {
    header.refuse(kMalformed, "shape", "[rows, columns], both from 1");
  }
  if (shape->size() > 3 || (shape->size() == 3 && as_count(shape->front()) != 1U)) {
    header.refuse(kUnsupported, "shape", "[rows, columns]: one grey image");
  }
  std::uint64_t rows = *as_count((*shape)[shape->size() - 2]);
  std::uint64_t columns = *as_count(shape->back());
  // areaDetector's plugin put the columns first for as long as it wrapped `htype` in an array.
  auto const* htype = header.find("htype");
  if (htype != nullptr && htype->is_array() && header.find("ndattr") != nullptr) {
    std::swap(rows, columns);
  }
  DType const dtype = read_dtype(header);
  if (rows > kMaxFrameEdge || columns > kMaxFrameEdge ||
      rows * columns * size_of(dtype) > kMaxFrameBytes) {
    header.refuse(
        kTooLarge, "shape",
        fmt::format("at most {} pixels a side and {} bytes in all", kMaxFrameEdge, kMaxFrameBytes));
  }
  return {static_cast<int>(rows), static_cast<int>(columns), dtype};
}

std::optional<FrameType> read_frame_type(JsonHeader const& header) {
  if (auto const name = header.text("frame_type")) {
    auto const* found = std::ranges::find(kWireFrameTypes, *name);
    if (found == kWireFrameTypes.end()) {
      header.refuse(kMalformed, "frame_type", "projection, flat or dark");
    }
    return static_cast<FrameType>(found - kWireFrameTypes.begin());
  }
  // GigaFRoST's label. In spite of its name, it does not count scans.
  auto const* attributes = header.find("image_attributes");
  if (attributes == nullptr || !attributes->contains("scan_index")) return std::nullopt;
  constexpr std::array kTypes{FrameType::kDark, FrameType::kFlat, FrameType::kProjection};
  std::uint64_t const index = as_count(attributes->at("scan_index")).value_or(kTypes.size());
  if (index >= kTypes.size()) {
    header.refuse(kMalformed, "image_attributes", "an object whose scan_index is 0, 1 or 2");
  }
  return kTypes[index];
}

bool read_big_endian(JsonHeader const& header) {
  // The specification's own example has the second spelling.
  char const* const key = header.find("endianness") != nullptr ? "endianness" : "endianess";
  std::string const order = header.text(key).value_or("little");
  if (order != "little" && order != "big") header.refuse(kMalformed, key, "little or big");
  return order == "big";
}

void require_uncompressed(JsonHeader const& header) {
  for (char const* key : {"encoding", "compression"}) {
    std::string const encoding = header.text(key).value_or("");
    if (!encoding.empty() && encoding != "none") {
      header.refuse(kUnsupported, key, "empty: compressed frames are not read");
    }
  }
}

/// The one part that is not empty.
Part find_pixels(std::span<Part const> parts, FrameHeader const& frame) {
  auto const filled = [](Part part) { return !part.empty(); };
  if (parts.empty()) {
    throw BadMessage(kMalformed, fmt::format("frame {} has a header but no second part, for its "
                                             "pixels",
                                             frame.number));
  }
  if (auto const count = std::ranges::count_if(parts, filled); count > 1) {
    throw BadMessage(kUnsupported, fmt::format("frame {} has {} parts with pixels instead of one",
                                               frame.number, count));
  }
  auto const found = std::ranges::find_if(parts, filled);
  Part const pixels = found == parts.end() ? Part{} : *found;
  FrameFormat const& format = frame.format;
  if (pixels.size() != format.bytes()) {
    throw BadMessage(kWrongSize,
                     fmt::format("frame {} has {} bytes of pixels, but {} x {} {} takes {}",
                                 frame.number, pixels.size(), format.rows, format.columns,
                                 name_of(format.dtype), format.bytes()));
  }
  return pixels;
}

WireFrame read_frame(JsonHeader const& header, std::span<Part const> data_parts) {
  WireFrame frame;
  frame.header.format = read_format(header);
  auto const number = header.count("frame");
  if (!number) header.refuse(kMalformed, "frame", "the frame's number");
  frame.header.number = *number;
  frame.header.type = read_frame_type(header);
  frame.header.angle_deg = header.number("angle");
  if (std::abs(frame.header.angle_deg.value_or(0)) > kLargestAngleDeg) {
    header.refuse(kMalformed, "angle", "within 1e12 degrees of 0");
  }
  frame.header.scan = header.integer("scan");
  frame.big_endian = read_big_endian(header);
  require_uncompressed(header);
  frame.payload = find_pixels(data_parts, frame.header);
  return frame;
}

Decoded read_message(std::span<Part const> parts) {
  JsonHeader const header(parts.empty() ? Part{} : parts.front());
  std::string const htype = header.text("htype").value_or(std::string(kArrayHtype));
  if (htype == kStartHtype) return ScanStart{header.integer("scan"), header.count("projections")};
  if (htype == kEndHtype) return ScanEnd{header.integer("scan"), header.count("last_frame")};
  // MAX IV's file writer forwards the same frames under names of its own.
  if (htype == "header") return ScanStart{};
  if (htype == "series_end") return ScanEnd{};
  if (htype != kArrayHtype && htype != "image") header.refuse(kUnsupported, "htype", kArrayHtype);
  return read_frame(header, parts.subspan(1));
}

class Array10Decoder final : public Decoder {
 public:
  Decoded decode(std::span<Part const> parts) override {
    try {
      return read_message(parts);
    } catch (BadMessage const& bad) {
      return bad.rejection();
    }
  }
};

}  // namespace

std::unique_ptr<Decoder> make_array10_decoder() { return std::make_unique<Array10Decoder>(); }

}  // namespace halfturn
