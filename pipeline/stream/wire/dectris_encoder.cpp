#include <cbor.h>
#include <fmt/core.h>

#include <algorithm>

#include "pipeline/stream/wire/dectris.h"
#include "pipeline/stream/wire/labels.h"

namespace halfturn {
namespace {

constexpr std::string_view kChannel = "threshold_1";

/// Makes an object of members that each follow a comma.
std::string object_of(std::string const& members) {
  return "{" + members.substr(members.empty() ? 0 : 1) + "}";
}

/// In the detector's units.
struct Instrument {
  explicit Instrument(ScanStart const& start)
      : pixel_m(stated_setting(start, "pixel-size") * 1e-6),
        energy_ev(stated_setting(start, "energy") * 1e3),
        distance_m(stated_setting(start, "propagation-distance") * 1e-3) {}

  double pixel_m;
  double energy_ev;
  double distance_m;
};

class SeriesEncoder : public Encoder {
 public:
  SeriesEncoder(Compression chosen, ScanOutline const& outline)
      : compression(chosen), format(outline.format), references(outline.darks + outline.flats) {}

 protected:
  /// Returns how many images are planned.
  std::uint64_t begin_series(ScanStart const& start) {
    series = start.scan ? static_cast<std::uint64_t>(*start.scan) : series + 1;
    return start.projections ? *start.projections + references : 0;
  }

  Compression compression;
  FrameFormat format;
  int references;
  std::uint64_t series = 0;
};

class V1Encoder final : public SeriesEncoder {
 public:
  using SeriesEncoder::SeriesEncoder;

 private:
  OwnedMessage frame(Frame const& frame) override {
    auto const [rows, columns, dtype] = frame.header.format;
    bool const shuffled = compression == Compression::kBitshuffleLz4;
    OwnedPart const pixels =
        pixels_of(frame, compression, shuffled ? Framing::kWithHeader : Framing::kBare);
    std::string encoding = compression == Compression::kNone ? "<" : "lz4<";
    if (shuffled) encoding = fmt::format("bs{}-lz4<", 8 * size_of(dtype));
    return {
        OwnedPart::of(fmt::format(R"({{"frame":{},"hash":"","htype":"dimage-1.0","series":{}}})",
                                  shared_number(frame.header), series)),
        OwnedPart::of(fmt::format(R"({{"encoding":"{}","htype":"dimage_d-1.0","shape":[{},{}],)"
                                  R"("size":{},"type":"{}"}})",
                                  encoding, columns, rows, pixels.size, name_of(dtype))),
        pixels,
        OwnedPart::of(R"({"htype":"dconfig-1.0","real_time":0,"start_time":0,"stop_time":0})"),
        OwnedPart::of(object_of(label_members(frame.header)))};
  }

  std::vector<OwnedMessage> start(ScanStart const& start) override {
    std::uint64_t const images = begin_series(start);
    Instrument const instrument(start);
    return {{OwnedPart::of(fmt::format(
                 R"({{"header_detail":"basic","htype":"dheader-1.0","series":{}}})", series)),
             OwnedPart::of(fmt::format(
                 R"({{"detector_distance":{0},"nimages":{1},"ntrigger":1,"photon_energy":{2},)"
                 R"("x_pixel_size":{3},"x_pixels_in_detector":{4},)"
                 R"("y_pixel_size":{3},"y_pixels_in_detector":{5}}})",
                 instrument.distance_m, images, instrument.energy_ev, instrument.pixel_m,
                 format.columns, format.rows))}};
  }

  std::vector<OwnedMessage> end(ScanEnd const& /*end*/) override {
    return {{OwnedPart::of(fmt::format(R"({{"htype":"dseries_end-1.0","series":{}}})", series))}};
  }
};

/// Writes CBOR items one after another.
class Cbor {
 public:
  Cbor& tag(std::uint64_t tag) { return head(cbor_encode_tag, tag); }
  Cbor& map(std::size_t members) { return head(cbor_encode_map_start, members); }
  Cbor& array(std::size_t items) { return head(cbor_encode_array_start, items); }
  Cbor& count(std::uint64_t value) { return head(cbor_encode_uint, value); }
  Cbor& number(double value) { return head(cbor_encode_double, value); }

  Cbor& text(std::string_view text) {
    head(cbor_encode_string_start, text.size()).out_ += text;
    return *this;
  }

  Cbor& bytes(Part bytes) {
    head(cbor_encode_bytestring_start, bytes.size()).out_ += as_text(bytes);
    return *this;
  }

  OwnedMessage finish() { return {OwnedPart::of(std::move(out_))}; }

 private:
  template <class Encode, class Value>
  Cbor& head(Encode encode, Value value) {
    std::array<unsigned char, 9> buffer{};
    std::size_t const size = encode(value, buffer.data(), buffer.size());
    out_.append(reinterpret_cast<char const*>(buffer.data()), size);
    return *this;
  }

  std::string out_ = "\xd9\xd9\xf7";
};

class V2Encoder final : public SeriesEncoder {
 public:
  using SeriesEncoder::SeriesEncoder;

 private:
  /// A map with the members that all messages have, to which `more` must be added.
  Cbor message(std::string_view type, std::size_t more) const {
    Cbor cbor;
    cbor.map(3 + more).text("type").text(type).text("series_id").count(series);
    cbor.text("series_unique_id").text(fmt::format("halfturn-{}", series));
    return cbor;
  }

  OwnedMessage frame(Frame const& frame) override {
    auto const [rows, columns, dtype] = frame.header.format;
    auto const* type = std::ranges::find(kTypedArrayTags, static_cast<WireType>(dtype),
                                         [](auto const& known) { return known.second; });
    Cbor cbor = message("image", 3);
    cbor.text("image_id").count(shared_number(frame.header));
    cbor.text("user_data").text(object_of(label_members(frame.header)));
    cbor.text("data").map(1).text(kChannel);
    cbor.tag(kArrayTag).array(2).array(2).count(rows).count(columns).tag(type->first);
    if (compression != Compression::kNone) {
      cbor.tag(kCompressionTag).array(3);
      cbor.text(kCompressionNames.at(static_cast<std::size_t>(compression)));
      cbor.count(compression == Compression::kLz4 ? 0 : size_of(dtype));
    }
    return cbor.bytes(pixels_of(frame, compression, Framing::kWithHeader).bytes()).finish();
  }

  std::vector<OwnedMessage> start(ScanStart const& start) override {
    std::uint64_t const images = begin_series(start);
    Instrument const instrument(start);
    Cbor cbor = message("start", 9);
    cbor.text("channels").array(1).text(kChannel).text("number_of_images").count(images);
    cbor.text("image_size_x").count(format.columns).text("image_size_y").count(format.rows);
    cbor.text("image_dtype").text(name_of(format.dtype));
    cbor.text("pixel_size_x").number(instrument.pixel_m);
    cbor.text("pixel_size_y").number(instrument.pixel_m);
    cbor.text("incident_energy").number(instrument.energy_ev);
    cbor.text("detector_translation").array(3).number(0).number(0).number(-instrument.distance_m);
    return {cbor.finish()};
  }

  std::vector<OwnedMessage> end(ScanEnd const& /*end*/) override {
    return {message("end", 0).finish()};
  }
};

}  // namespace

std::unique_ptr<Encoder> make_dectris_encoder(Protocol version, Compression compression,
                                              ScanOutline const& outline) {
  if (version == Protocol::kDectrisV1) return std::make_unique<V1Encoder>(compression, outline);
  return std::make_unique<V2Encoder>(compression, outline);
}

}  // namespace halfturn
