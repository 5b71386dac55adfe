#include "pipeline/stream/wire/tomopackets.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "pipeline/core/error.h"
#include "pipeline/geometry/grid.h"
#include "pipeline/stream/frame/pixel_cast.h"
#include "pipeline/stream/wire/labels.h"

namespace halfturn {
namespace {

using enum DiscardReason;

/// `each` finite numbers for each of `count` views.
std::vector<double> read_table(PacketReader& reader, std::uint32_t count, std::size_t each) {
  Part const bytes = reader.read_floats();
  if (count == 0 || count > kMaxTableAngles || bytes.size() != count * each * sizeof(float)) {
    reject(kMalformed, "a geometry has {} numbers for {} views, but needs {} for each of 1 to {}",
           bytes.size() / sizeof(float), count, each, kMaxTableAngles);
  }
  std::vector<double> table(count * each);
  PacketReader numbers(bytes);
  for (double& number : table) {
    number = numbers.read<float>();
    if (std::isnan(number) || std::abs(to_degrees(number)) > kLargestAngleDeg) {
      reject(kMalformed, "a geometry holds the number {}", number);
    }
  }
  return table;
}

/// Its lengths are taken for millimetres.
struct Cone {
  double source;
  double detector;
  double width;  ///< Of a pixel.
  double height;

  bool has_square_pixels() const { return std::abs(height / width - 1) <= 1e-4; }

  ViewVectors at(double angle_rad) const {
    double const c = std::cos(angle_rad);
    double const s = std::sin(angle_rad);
    return {.numbers = {source * s, -source * c, 0, -detector * s, detector * c, 0, width * c,
                        width * s, 0, 0, 0, height},
            .parallel = false};
  }
};

Cone read_cone(PacketReader& reader) {
  auto const [source, detector, width, height] = reader.read<std::array<float, 4>>();
  if (!std::isfinite(source + detector + width + height) || source <= 0 || detector < 0 ||
      width <= 0 || height <= 0) {
    reject(kMalformed, "a cone has the distances {} and {} and pixels of {} by {}", source,
           detector, width, height);
  }
  return {source, detector, width, height};
}

void state_cone(Cone const& cone, ScanStart& start) {
  start.settings.emplace_back("geometry", "cone");
  start.settings.emplace_back("axis-to-detector",
                              fmt::format("{}", static_cast<float>(cone.detector)));
  state_setting(start, "source-to-axis", cone.source);
  state_setting(start, "pixel-size", cone.width, 1e3);
}

void state_vectors(ViewVectors const& first, std::uint32_t count, ScanStart& start) {
  auto const& v = first.numbers;
  double const reach = std::hypot(v[3] - v[0], v[4] - v[1], v[5] - v[2]);
  double const shrink = *first.parallel || reach == 0 ? 1 : std::hypot(v[0], v[1], v[2]) / reach;
  start.settings.emplace_back("geometry", "vector");
  start.settings.emplace_back("vector-beam", *first.parallel ? "parallel" : "cone");
  start.settings.emplace_back("window-views", std::to_string(count));
  state_setting(start, "voxel-size", shrink * std::hypot(v[6], v[7], v[8]), 1e3);
}

ScanStart read_scan_settings(PacketReader& reader) {
  auto const [scene, darks, flats] = reader.read<std::array<std::int32_t, 3>>();
  ScanStart stated;
  if (flats <= 0) stated.settings.emplace_back("flat-correction", "false");
  if (reader.read<std::uint8_t>() != 0) stated.settings.emplace_back("minus-log", "false");
  return stated;
}

class TomoPacketsEncoder final : public Encoder {
 public:
  explicit TomoPacketsEncoder(ScanOutline outline) : outline_(std::move(outline)) {}

 private:
  static OwnedMessage message(PacketWriter& writer) { return {OwnedPart::of(writer.finish())}; }

  OwnedMessage frame(Frame const& frame) override {
    FrameHeader const& header = frame.header;
    auto const [rows, columns, dtype] = header.format;
    std::vector<float> values(static_cast<std::size_t>(rows) * columns);
    cast_pixels(frame.pixels.get(), dtype, values.size(),
                reinterpret_cast<std::byte*>(values.data()), DType::kFloat32);
    return message(PacketWriter(Packet::kProjection, type_number(header.type),
                                static_cast<std::uint32_t>(header.number), rows, columns)
                       .write_floats(values));
  }

  std::vector<OwnedMessage> start(ScanStart const& /*start*/) override {
    constexpr std::int32_t kScene = 0;
    auto const [rows, columns, dtype] = outline_.format;
    float const x = static_cast<float>(columns) / 2;
    float const z = static_cast<float>(rows) / 2;
    std::vector<float> radians(outline_.angles_deg.size());
    std::ranges::transform(outline_.angles_deg, radians.begin(), to_radians);
    return {
        message(PacketWriter(Packet::kGeometrySpecification, kScene).write(-x, -x, -z, x, x, z)),
        message(PacketWriter(Packet::kScanSettings, kScene)
                    .write(outline_.darks, outline_.flats, false)),
        message(PacketWriter(Packet::kParallelBeamGeometry, kScene, rows, columns,
                             static_cast<std::int32_t>(radians.size()))
                    .write_floats(radians))};
  }

  std::vector<OwnedMessage> end(ScanEnd const& /*end*/) override { return {}; }

  ScanOutline outline_;
};

}  // namespace

bool is_acquisition_packet(Part first) {
  if (first.size() < sizeof(Packet)) return false;
  auto const descriptor = PacketReader(first).read<Packet>();
  return descriptor >= Packet::kGeometrySpecification && descriptor <= Packet::kProjection;
}

Decoded TomoPacketsReader::read(Part packet) {
  if (!is_acquisition_packet(packet)) {
    reject(kUnsupported, "this is none of an acquisition's TomoPackets: '{}'",
           excerpt(as_text(packet)));
  }
  PacketReader reader(packet);
  auto const kind = reader.read<Packet>();
  if (kind == Packet::kProjection) return read_frame(reader);
  if (kind >= Packet::kParallelBeamGeometry && kind <= Packet::kConeVecGeometry) {
    return read_geometry(kind, reader);
  }
  if (kind == Packet::kScanSettings) stated_ = read_scan_settings(reader);
  return Aside{};  // The volume's box follows from the detector, and the rest is for drawing.
}

ScanStart TomoPacketsReader::read_geometry(Packet kind, PacketReader& reader) {
  // A geometry that is refused must not leave its frames to an earlier one.
  angles_ = {};
  poses_.clear();
  auto const [scene, rows, columns, count] = reader.read<std::array<std::uint32_t, 4>>();
  ScanStart start = stated_;
  std::vector<double> angles;
  if (kind == Packet::kParallelBeamGeometry) {
    angles = read_table(reader, count, 1);
  } else if (kind == Packet::kConeBeamGeometry) {
    Cone const cone = read_cone(reader);
    angles = read_table(reader, count, 1);
    if (cone.has_square_pixels()) {
      state_cone(cone, start);
    } else {
      for (double const angle : angles) poses_.push_back(cone.at(angle));
    }
  } else {
    ViewVectors pose{.parallel = kind == Packet::kParallelVecGeometry};
    std::vector<double> const table = read_table(reader, count, pose.numbers.size());
    for (std::size_t i = 0; i < table.size(); i += pose.numbers.size()) {
      std::copy_n(&table[i], pose.numbers.size(), pose.numbers.begin());
      poses_.push_back(pose);
      angles.push_back(std::atan2(pose.numbers[7], pose.numbers[6]));  // Of the column step.
    }
  }
  if (!poses_.empty()) state_vectors(poses_.front(), count, start);
  std::ranges::transform(angles, angles.begin(), to_degrees);
  angles_ = AngleTable(std::move(angles));
  start.scan = first_scan_ = ++last_scan_;
  start.projections = count;
  start.first_frame = 0;
  return start;
}

WireFrame TomoPacketsReader::read_frame(PacketReader& reader) {
  auto const [type, id, rows, columns] = reader.read<std::array<std::uint32_t, 4>>();
  if (type >= kNumberedTypes.size()) {
    reject(kMalformed, "frame {} has the type {}, not 0, 1 or 2", id, type);
  }
  WireFrame frame{.header = {.number = id, .type = kNumberedTypes[type]},
                  .payload = {reader.read_floats(), WireType::kFloat32}};
  frame.header.format = frame.payload.format(rows, columns, id);
  if (frame.header.type != FrameType::kProjection || angles_.empty()) return frame;
  frame.header.angle_deg = angles_.angle_deg(id);
  frame.header.scan = first_scan_ + static_cast<std::int64_t>(angles_.scan_of(id));
  last_scan_ = std::max(last_scan_, *frame.header.scan);
  if (!poses_.empty()) frame.header.vectors = poses_[id % poses_.size()];
  return frame;
}

std::unique_ptr<Encoder> make_tomopackets_encoder(ScanOutline const& outline) {
  if (outline.angles_deg.empty() || outline.angles_deg.size() > kMaxTableAngles) {
    fail(ErrorCode::kInvalidArgument,
         "TomoPackets list up to {} angles in advance, so the scan must end, or a turn must be a "
         "whole number of steps",
         kMaxTableAngles);
  }
  return std::make_unique<TomoPacketsEncoder>(outline);
}

}  // namespace halfturn
