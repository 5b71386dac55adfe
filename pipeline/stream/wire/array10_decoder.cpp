
#include <algorithm>
#include <utility>

#include "pipeline/stream/wire/array10.h"
#include "pipeline/stream/wire/labels.h"

namespace halfturn {
namespace {

using enum DiscardReason;

/// The deprecated form, whose shape has the fastest axis first.
constexpr std::string_view kChunkHtype = "chunk-1.0";

struct Shape {
  std::uint64_t channels = 1;
  std::uint64_t rows = 0;
  std::uint64_t columns = 0;
};

Shape read_shape(Field const& field, bool columns_first, bool channels) {
  std::vector<std::uint64_t> sizes(field.size());
  for (std::size_t i = 0; i < sizes.size(); ++i) sizes[i] = field.at(i).if_count().value_or(0);
  if (sizes.size() < 2 || std::ranges::count(sizes, 0U) > 0) {
    field.refuse(kMalformed, "[rows, columns], both from 1");
  }
  if (columns_first) std::ranges::reverse(sizes);
  if (sizes.size() == 2) return {1, sizes[0], sizes[1]};
  if (sizes.size() > 3 || (sizes[0] > 1 && !channels)) {
    field.refuse(kUnsupported, "[rows, columns]: one grey image");
  }
  return {sizes[0], sizes[1], sizes[2]};
}

bool read_big_endian(Field const& header) {
  // The specification's own example has the second spelling.
  Field const field = header["endianness"] ? header["endianness"] : header["endianess"];
  std::string const order = field.text().value_or("little");
  if (order != "little" && order != "big") field.refuse(kMalformed, "little or big");
  return order == "big";
}

Compression read_compression(Field const& header) {
  if (Field const old = header["cmpr"]; !old.text().value_or("").empty()) {
    old.refuse(kUnsupported, "empty: the framing of its compressions is not published");
  }
  Field const field =
      header["encoding"].text().value_or("").empty() ? header["compression"] : header["encoding"];
  std::string const name = field.text().value_or("");
  if (name.empty()) return Compression::kNone;
  auto const* found = std::ranges::find(kCompressionNames, name == "lz4hdf5" ? "lz4" : name);
  if (found == kCompressionNames.end()) field.refuse(kUnsupported, "empty, bslz4, lz4 or lz4hdf5");
  return static_cast<Compression>(found - kCompressionNames.begin());
}

/// The first part that is not empty. There is one for each channel.
Part find_pixels(std::span<Part const> parts, std::uint64_t channels, std::uint64_t number) {
  auto const filled = [](Part part) { return !part.empty(); };
  if (parts.empty()) {
    reject(kMalformed, "frame {} has a header but no second part, for its pixels", number);
  }
  if (auto const count = std::ranges::count_if(parts, filled); std::cmp_greater(count, channels)) {
    reject(kUnsupported, "frame {} has {} parts with pixels instead of {}", number, count,
           channels);
  }
  auto const found = std::ranges::find_if(parts, filled);
  return found == parts.end() ? Part{} : *found;
}

}  // namespace

Protocol array10_variant(Field const& header) {
  // areaDetector's plugin put the columns first for as long as it wrapped `htype` in an array.
  if (header["ndattr"])
    return header["htype"].is_array() ? Protocol::kAdzmqLegacy : Protocol::kAdzmq;
  if (header["image_attributes"]) return Protocol::kGigafrost;
  return header["msg_number"] ? Protocol::kMaxIv : Protocol::kArray10;
}

Decoded read_array10(Field const& header, std::span<Part const> rest, Protocol variant,
                     LabelFields const& fields) {
  std::string const htype = header["htype"].text().value_or(std::string(kArrayHtype));
  if (htype == kStartHtype) {
    ScanStart start{header["scan"].integer(), header["projections"].count()};
    read_settings(header, start);
    return start;
  }
  if (htype == kEndHtype) return ScanEnd{header["scan"].integer(), header["last_frame"].count()};
  // MAX IV's file writer forwards the same frames under names of its own.
  if (htype == "header") return ScanStart{.first_frame = 0};
  if (htype == "series_end") return ScanEnd{};
  if (htype != kArrayHtype && htype != kChunkHtype && htype != "image") {
    header["htype"].refuse(kUnsupported, kArrayHtype);
  }

  Shape const shape = read_shape(
      header["shape"], htype == kChunkHtype || variant == Protocol::kAdzmqLegacy, htype == "image");
  WireFrame frame;
  Field const number = header["frame"];
  if (!number) number.refuse(kMalformed, "the frame's number");
  // areaDetector's counter is a signed 32-bit number, and goes on below 0.
  bool const wrapped = header["ndattr"] && number.if_number().value_or(0) < 0;
  frame.header.number = wrapped ? static_cast<std::uint32_t>(*number.integer()) : *number.count();
  frame.header.scan = header["scan"].integer();
  read_labels(header, fields, frame.header);
  require_named_type(fields, frame.header);
  frame.payload = {.type = read_wire_type(header["type"]),
                   .compression = read_compression(header),
                   .big_endian = read_big_endian(header)};
  frame.payload.bytes = find_pixels(rest, shape.channels, frame.header.number);
  frame.header.format = frame.payload.format(shape.rows, shape.columns, frame.header.number);
  return frame;
}

}  // namespace halfturn
