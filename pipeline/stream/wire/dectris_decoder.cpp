
#include <algorithm>
#include <cmath>

#include "pipeline/stream/wire/dectris.h"
#include "pipeline/stream/wire/labels.h"

namespace halfturn {
namespace {

using enum DiscardReason;

/// The first of these that moves is taken for the rotation.
constexpr std::array kGoniometerAxes{"omega", "phi", "chi", "kappa"};
/// Users enter the distance, and some in millimetres. No hutch is longer than this.
constexpr double kLongestDistanceM = 25;

/// An array, as either version describes one.
struct Image {
  Payload payload;
  std::uint64_t rows = 0;
  std::uint64_t columns = 0;
};

std::array<std::uint64_t, 2> read_pair(Field const& field) {
  auto const first = field.at(0).if_count();
  auto const second = field.at(1).if_count();
  if (field.size() != 2 || !first || !second) field.refuse(kMalformed, "two sizes");
  return {*first, *second};
}

void plan_angles(ScanStart& start, Field const& first, Field const& step) {
  PlannedAngles const angles{first.if_number().value_or(0), step.if_number().value_or(0)};
  if (!start.angles && angles.step_deg != 0 && std::abs(angles.step_deg) <= 360 &&
      std::abs(angles.start_deg) <= kLargestAngleDeg) {
    start.angles = angles;
  }
}

void state_instrument(ScanStart& start, Field const& pixel_m, Field const& energy_ev,
                      std::optional<double> distance_m) {
  state_setting(start, "pixel-size", pixel_m.if_number(), 1e6);
  state_setting(start, "energy", energy_ev.if_number(), 1e-3);
  if (distance_m.value_or(0) <= kLongestDistanceM) {
    state_setting(start, "propagation-distance", distance_m, 1e3);
  }
}

std::shared_ptr<SenderMask const> read_mask(Image const& image) {
  if (image.payload.type != WireType::kUint32) {
    reject(kUnsupported, "the pixel mask is not of uint32");
  }
  FrameFormat const format = image.payload.format(image.rows, image.columns, 0);
  std::vector<std::uint32_t> flags(image.rows * image.columns);
  image.payload.unpack(format, reinterpret_cast<std::byte*>(flags.data()));
  auto mask = std::make_shared<SenderMask>(SenderMask{format.rows, format.columns});
  for (std::uint32_t i = 0; i < flags.size(); ++i) {
    if (flags[i] != 0) mask->indices.push_back(i);
  }
  return mask;
}

/// An encoding is such as "bs16-lz4<", "lz4<" or "<".
Image read_v1_image(Field const& description, Part bytes) {
  auto const [columns, rows] = read_pair(description["shape"]);
  Image image{{bytes, read_wire_type(description["type"])}, rows, columns};
  std::string encoding = description["encoding"].text().value_or("<");
  image.payload.big_endian = encoding.ends_with('>');
  if (encoding.ends_with('<') || encoding.ends_with('>')) encoding.pop_back();
  if (encoding == "lz4") {
    image.payload.compression = Compression::kLz4;
  } else if (encoding == "bs8-lz4" || encoding == "bs16-lz4" || encoding == "bs32-lz4") {
    image.payload.compression = Compression::kBitshuffleLz4;
  } else if (!encoding.empty()) {
    description["encoding"].refuse(kUnsupported, "such as bs16-lz4<, lz4< or <");
  }
  return image;
}

Field untag(Field const& field, std::uint64_t tag, std::string_view wanted) {
  if (field["tag"].if_count() != tag) field.refuse(kMalformed, wanted);
  return field["value"];
}

Image read_v2_image(Field const& field) {
  Field const array = untag(field, kArrayTag, "an array with tag 40");
  auto const [rows, columns] = read_pair(array.at(0));
  Field const typed = array.at(1);
  auto const* type = std::ranges::find(kTypedArrayTags, typed["tag"].if_count().value_or(0),
                                       [](auto const& known) { return known.first; });
  if (type == kTypedArrayTags.end()) {
    typed["tag"].refuse(kUnsupported, "that of little-endian integers up to 32 bits, or float32");
  }
  Image image{{.type = type->second}, rows, columns};
  Field content = typed["value"];
  if (!content.bytes()) {
    Field const packed = untag(content, kCompressionTag, "bytes, or compressed ones");
    auto const* name = std::ranges::find(kCompressionNames, packed.at(0).text().value_or(""));
    if (name == kCompressionNames.end()) packed.at(0).refuse(kUnsupported, "bslz4, lz4 or bszstd");
    image.payload.compression = static_cast<Compression>(name - kCompressionNames.begin());
    content = packed.at(2);
  }
  if (!content.bytes()) content.refuse(kMalformed, "a byte string");
  image.payload.bytes = *content.bytes();
  return image;
}

/// The one that the start named first, or else the lowest threshold.
Field find_channel(Field const& channels, std::string const& first) {
  if (Field named = channels[first]) return named;
  Field lowest = channels["threshold_1"];
  auto const keys = channels.keys();
  return lowest || keys.empty() ? lowest : channels[keys.front()];
}

WireFrame with_pixels(WireFrame frame, Image const& image) {
  auto mask = std::move(frame.payload.mask);
  frame.payload = image.payload;
  frame.payload.markers = true;
  frame.payload.mask = std::move(mask);
  frame.header.format = frame.payload.format(image.rows, image.columns, frame.header.number);
  return frame;
}

}  // namespace

bool is_dectris_v1(Field const& header) {
  std::string const htype = header["htype"].is_text() ? *header["htype"].text() : "";
  return htype.starts_with("dheader-") || htype.starts_with("dimage-") ||
         htype.starts_with("dseries_end-");
}

bool is_dectris_v2(Part first) {
  // Some senders leave out the tag before the map.
  constexpr unsigned kMajorTypeMap = 5;
  return as_text(first).starts_with("\xd9\xd9\xf7") ||
         (!first.empty() && std::to_integer<unsigned>(first.front()) >> 5 == kMajorTypeMap);
}

Decoded DectrisReader::begin(ScanStart start, Field const& appendix) {
  FrameHeader labels;
  read_labels(appendix, fields_, labels);
  series_.type = labels.type;
  // A start would empty the window, whose views these references may be meant for.
  if (series_.holds_references()) return Aside{};
  read_settings(appendix, start);
  start.scan = series_.id;
  start.first_frame = 0;
  return start;
}

WireFrame DectrisReader::image(std::optional<std::int64_t> series, Field const& number,
                               Field const& appendix) const {
  if (!number) number.refuse(kMalformed, "the frame's number");
  WireFrame frame{.header = {.number = *number.count(), .scan = series}};
  if (series == series_.id) {  // Else its start was missed, or it is a stray.
    frame.header.type = series_.type;
    frame.payload.mask = series_.mask;
    if (series_.holds_references()) frame.header.scan.reset();
  }
  read_labels(appendix, fields_, frame.header);
  require_named_type(fields_, frame.header);
  return frame;
}

Decoded DectrisReader::end(std::optional<std::int64_t> series) const {
  if (series == series_.id && series_.holds_references()) return Aside{};
  return ScanEnd{series};  // A series may be cut short, so its planned length shows no loss.
}

Decoded DectrisReader::start_v1(Field const& header, std::span<Part const> rest) {
  series_ = {.id = header["series"].integer()};
  std::string const detail = header["header_detail"].text().value_or("basic");
  std::size_t const basic = detail == "none" ? 0 : 1;
  std::size_t const described = detail == "all" ? 7 : basic;
  Field const config = basic > 0 && !rest.empty() ? Field::if_json(rest[0], "") : Field();

  ScanStart start;
  if (auto const images = config["nimages"].if_count()) {
    start.projections = *images * config["ntrigger"].if_count().value_or(1);
  }
  for (std::string const axis : kGoniometerAxes) {
    plan_angles(start, config[axis + "_start"], config[axis + "_increment"]);
  }
  state_instrument(start, config["x_pixel_size"], config["photon_energy"],
                   config["detector_distance"].if_number());
  if (detail == "all" && rest.size() > 4 &&
      !config["pixel_mask_applied"].if_flag().value_or(true)) {
    series_.mask = read_mask(read_v1_image(Field::from_json(rest[3], "the mask's part"), rest[4]));
  }
  return begin(start, rest.size() > described ? Field::if_json(rest.back(), "appendix") : Field());
}

Decoded DectrisReader::read_v1(Field const& header, std::span<Part const> rest) {
  std::string const htype = header["htype"].text().value_or("");
  if (htype == "dheader-1.0") return start_v1(header, rest);
  if (htype == "dseries_end-1.0") return end(header["series"].integer());
  if (htype != "dimage-1.0") header["htype"].refuse(kUnsupported, "one of DECTRIS Stream V1's");
  if (rest.size() < 2) {
    reject(kMalformed, "an image has {} parts instead of 4", rest.size() + 1);
  }
  return with_pixels(image(header["series"].integer(), header["frame"],
                           rest.size() > 3 ? Field::if_json(rest[3], "appendix") : Field()),
                     read_v1_image(Field::from_json(rest[0], "the second part"), rest[1]));
}

Decoded DectrisReader::start_v2(Field const& message) {
  series_ = {.id = message["series_id"].integer()};
  if (Field const first = message["channels"].at(0); first.is_text()) {
    series_.channel = *first.text();
  }
  ScanStart start{.projections = message["number_of_images"].if_count()};
  for (char const* name : kGoniometerAxes) {
    Field const axis = message["goniometer"][name];
    plan_angles(start, axis["start"], axis["increment"]);
  }
  // The third component is along the beam, in a direction on which detectors differ.
  state_instrument(start, message["pixel_size_x"], message["incident_energy"],
                   std::abs(message["detector_translation"].at(2).if_number().value_or(0)));
  Field const mask = find_channel(message["pixel_mask"], series_.channel);
  if (mask["tag"] && !message["pixel_mask_enabled"].if_flag().value_or(false)) {
    series_.mask = read_mask(read_v2_image(mask));
  }
  return begin(start, message["user_data"].as_object());
}

Decoded DectrisReader::read_v2(Part message) {
  Field const map = Field::from_cbor(message);
  auto const type = map["type"].text();
  if (!type) map["type"].refuse(kMalformed, "start, image or end");
  if (type == "start") return start_v2(map);
  if (type == "end") return end(map["series_id"].integer());
  if (type != "image") return Aside{};  // Jungfraujoch has calibrations and metadata too.
  WireFrame frame =
      image(map["series_id"].integer(), map["image_id"], map["user_data"].as_object());
  return with_pixels(std::move(frame), read_v2_image(find_channel(map["data"], series_.channel)));
}

}  // namespace halfturn
