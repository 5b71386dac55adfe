#include "pipeline/sim/simulator.h"

#include <tbb/parallel_for.h>

#include <cmath>
#include <utility>

#include "pipeline/core/error.h"
#include "pipeline/core/host_memory.h"
#include "pipeline/geometry/helix.h"
#include "pipeline/stream/frame/host_pixels.h"

namespace halfturn {
namespace {

/// Keeps the noise of references apart from that of projections.
constexpr std::uint64_t kFirstReferenceSerial = std::uint64_t{1} << 63;
/// The beam's intensity after every second change.
constexpr double kWeakerBeam = 0.8;

SimulatorOptions validated(SimulatorOptions const& options) {
  DetectorGeometry const& detector = options.detector;
  Faults const& faults = options.faults;
  require(detector.pixel_mm > 0 && std::isfinite(detector.pixel_mm), "pixel size must be positive");
  require(detector.columns < 1 || (detector.axis() >= 0 && detector.axis() <= detector.columns - 1),
          "the rotation axis must lie on the detector");
  require(detector.geometry.vectors != options.vectors.empty(), "geometry vector needs vectors");
  require(options.rise_per_turn == 0 || !options.precompute,
          "precomputed frames cannot show a rise-per-turn");
  require(options.darks >= 0 && options.flats >= 0, "darks and flats must not be negative");
  require(std::isfinite(options.start_angle_deg), "the start angle must be finite");
  require(options.angle_step_deg != 0 && std::abs(options.angle_step_deg) <= 180,
          "the angle step must be between -180 and 180 degrees, and not 0");
  require(faults.drop >= 0 && faults.duplicate >= 0 && faults.reorder >= 0 &&
              faults.malformed >= 0 &&
              faults.drop + faults.duplicate + faults.reorder + faults.malformed <= 1,
          "the chances of drop, duplicate, reorder and malformed must be from 0 and add up to at "
          "most 1");
  require(faults.beam_loss_every >= 0 && faults.new_flats_every >= 0,
          "the periods of beam loss and new flats must not be negative");
  return options;
}

std::size_t frames_to_precompute(SimulatorOptions const& options, FrameFormat const& format) {
  double const turn = options.vectors.empty() ? 360 / std::abs(options.angle_step_deg)
                                              : static_cast<double>(options.vectors.size());
  bool const repeats = options.projections == 0 || static_cast<double>(options.projections) > turn;
  if (repeats && std::abs(turn - std::round(turn)) > 1e-6) {
    fail(ErrorCode::kInvalidArgument,
         "precomputed frames need a whole number of steps a turn, not {:.4f}", turn);
  }
  if (options.faults.beam_loss_every > 0 || options.faults.new_flats_every > 0) {
    fail(ErrorCode::kInvalidArgument, "precomputed frames cannot show beam loss or new flats");
  }
  double const frames = repeats ? std::round(turn) : static_cast<double>(options.projections);
  double const needed = frames * static_cast<double>(format.bytes());
  auto const memory = static_cast<double>(host_memory());
  if (needed > memory / 2) {
    fail(ErrorCode::kResourceExhausted, "precomputing {} frames needs {}, over half of the {} here",
         frames, format_bytes(needed), format_bytes(memory));
  }
  return static_cast<std::size_t>(frames);
}

}  // namespace

Simulator::Simulator(std::shared_ptr<Sample const> sample, SimulatorOptions const& options)
    : sample_(std::move(sample)),
      options_(validated(options)),
      camera_(options.detector.rows, options.detector.columns, options.camera, options.seed),
      random_(options.seed) {
  if (options_.precompute) {
    turn_.resize(frames_to_precompute(options_, Simulator::format()));
    tbb::parallel_for(std::size_t{0}, turn_.size(),
                      [&](std::size_t i) { turn_[i] = render(i, 1); });
  }
  ScanStart start{.scan = options_.scan};
  if (options_.projections > 0) start.projections = options_.projections;
  ready_.emplace_back(start);
  queue_references(FrameType::kDark, options_.darks);
  queue_references(FrameType::kFlat, options_.flats);
}

FrameFormat Simulator::format() const {
  return {options_.detector.rows, options_.detector.columns, options_.camera.dtype};
}

std::optional<std::uint64_t> Simulator::planned_frames() const {
  if (options_.projections == 0) return std::nullopt;
  return options_.projections + options_.darks + options_.flats;
}

std::optional<FeedItem> Simulator::next() {
  while (ready_.empty() && !ended_) {
    if (options_.projections == 0 || next_projection_ < options_.projections) {
      queue_projection();
    } else {
      if (held_back_) ready_.emplace_back(*std::exchange(held_back_, std::nullopt));
      ready_.emplace_back(ScanEnd{options_.scan, options_.projections - 1});
      ended_ = true;
    }
  }
  std::optional<FeedItem> item;
  if (!ready_.empty()) {
    item.emplace(std::move(ready_.front()));
    ready_.pop_front();
  }
  return item;
}

void Simulator::queue_references(FrameType type, int count) {
  for (int i = 0; i < count; ++i) {
    auto pixels = allocate_pixels(Simulator::format().bytes());
    std::uint64_t const serial = kFirstReferenceSerial + references_++;
    if (type == FrameType::kDark) {
      camera_.dark(serial, pixels.get());
    } else {
      camera_.flat(beam_, serial, pixels.get());
    }
    FrameHeader const header{Simulator::format(), static_cast<std::uint64_t>(i), type, std::nullopt,
                             options_.scan};
    ready_.emplace_back(Frame{header, std::move(pixels)});
  }
}

void Simulator::queue_projection() {
  std::uint64_t const number = next_projection_++;
  Exposure const exposure = exposure_at(number);
  auto const half_turn = static_cast<std::int64_t>(exposure.half_turns);
  Faults const& faults = options_.faults;
  if (faults.new_flats_every > 0 && half_turn / faults.new_flats_every > flat_series_) {
    if (held_back_) ready_.emplace_back(*std::exchange(held_back_, std::nullopt));
    flat_series_ = half_turn / faults.new_flats_every;
    beam_ = flat_series_ % 2 == 0 ? 1 : kWeakerBeam;
    queue_references(FrameType::kFlat, options_.flats);
  }
  bool const lost = faults.beam_loss_every > 0 && (half_turn + 1) % faults.beam_loss_every == 0;
  FrameHeader header{format(), number, FrameType::kProjection, exposure.angle_deg, options_.scan};
  if (options_.rise_per_turn != 0) header.height = height_at(number);
  if (exposure.vectors) {
    header.angle_deg.reset();
    header.vectors = {*exposure.vectors};
  }
  queue_with_faults(
      {header, turn_.empty() ? render(number, lost ? 0 : beam_) : turn_[number % turn_.size()]});
}

void Simulator::queue_with_faults(Frame frame) {
  double draw = static_cast<double>(random_() >> 11) * 0x1p-53;
  auto const befalls = [&](double chance) {
    draw -= chance;
    return draw < 0;
  };
  Faults const& faults = options_.faults;
  if (befalls(faults.drop)) {
    ++fault_counts_.dropped;
    return;
  }
  if (befalls(faults.malformed)) {
    auto const damage = static_cast<DamagedFrame::Damage>(fault_counts_.malformed++ % 3);
    ready_.emplace_back(DamagedFrame{std::move(frame), damage});
    return;
  }
  if (befalls(faults.duplicate)) {
    ++fault_counts_.duplicated;
    ready_.emplace_back(frame);
  } else if (befalls(faults.reorder) && !held_back_) {
    held_back_ = std::move(frame);
    return;
  }
  ready_.emplace_back(std::move(frame));
  if (held_back_) {
    ++fault_counts_.reordered;
    ready_.emplace_back(*std::exchange(held_back_, std::nullopt));
  }
}

double Simulator::height_at(std::uint64_t number) const {
  return height_after(static_cast<double>(number) * options_.angle_step_deg,
                      options_.rise_per_turn);
}

Exposure Simulator::exposure_at(std::uint64_t number) const {
  double const turned_deg = static_cast<double>(number) * options_.angle_step_deg;
  Vec3 const risen{0, 0, (options_.first_row + height_at(number)) * options_.detector.pixel_mm};
  // The small term keeps a step such as 180 / 7 from ending a half-turn just short of 1.
  Exposure exposure{options_.detector, options_.start_angle_deg + turned_deg,
                    std::abs(turned_deg) / 180 + 1e-9, risen - options_.stage_mm};
  if (auto const& all = options_.vectors; !all.empty()) exposure.vectors = all[number % all.size()];
  return exposure;
}

std::shared_ptr<std::byte const> Simulator::render(std::uint64_t number, double beam) const {
  DetectorGeometry const& detector = options_.detector;
  std::vector<float> line_integrals(static_cast<std::size_t>(detector.rows) * detector.columns);
  sample_->project(exposure_at(number), line_integrals);
  auto pixels = allocate_pixels(Simulator::format().bytes());
  camera_.projection(line_integrals, beam, number, pixels.get());
  return pixels;
}

}  // namespace halfturn
