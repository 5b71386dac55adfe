#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "pipeline/core/error.h"
#include "pipeline/sim/phantom.h"
#include "pipeline/sim/simulator.h"

namespace halfturn {
namespace {

std::vector<float> project(Sample const& sample, Exposure const& exposure) {
  std::vector<float> image(static_cast<std::size_t>(exposure.detector.rows) *
                           exposure.detector.columns);
  sample.project(exposure, image);
  return image;
}

TEST(Phantom, APointFallsOnAxisPlusXCosPlusYSin) {
  DetectorGeometry const detector{9, 41, 0.5, 17};
  Phantom const ball({{{3, -2, 1}, {0.4, 0.4, 0.4}, 2}});
  for (auto const& [angle, column] : {std::pair{0, 23}, {90, 13}, {180, 11}, {-90, 21}}) {
    std::vector<float> const image = project(ball, {detector, static_cast<double>(angle)});
    EXPECT_NEAR(image[6 * 41 + column], 1.6, 1e-6) << angle;
    EXPECT_EQ(std::ranges::count(image, 0.0f), std::ssize(image) - 1);
  }
  EXPECT_NEAR(project(ball, {detector, 33, 0, {3, -2, 1}})[4 * 41 + 17], 1.6, 1e-6);
}

TEST(Phantom, ProjectionsAreIntegralsOfTheAttenuation) {
  DetectorGeometry const detector{5, 23, 0.1, 10.3};
  Phantom const phantom = changing_phantom(detector);
  constexpr double kStepMm = 5e-4;
  for (double const degrees : {17.0, 128.0}) {
    std::vector<float> const image = project(phantom, {detector, degrees, 17});
    double const t = to_radians(degrees);
    for (int pixel = 0; pixel < std::ssize(image); pixel += 2) {
      int const row = pixel / 23;
      double const u = (pixel % 23 - 10.3) * 0.1;
      double sum = 0;
      for (int step = -2400; step < 2400; ++step) {
        double const s = step * kStepMm;
        sum += phantom.attenuation({u * std::cos(t) - s * std::sin(t),
                                    u * std::sin(t) + s * std::cos(t), detector.row_z_mm(row)},
                                   17);
      }
      EXPECT_NEAR(image[pixel], sum * kStepMm, 2e-3) << pixel;
    }
  }
}

TEST(Phantom, TheChangingOneChangesEveryEightHalfTurns) {
  Phantom const phantom = changing_phantom({});
  auto const at = [&](double time) { return project(phantom, {{}, 0, time}); };
  for (double const time : {8, 16, 24, 32}) {
    EXPECT_EQ(at(time - 8), at(time - 0.01));
    EXPECT_NE(at(time - 0.01), at(time));
  }
  EXPECT_EQ(at(3), project(still_phantom({}), {}));
  EXPECT_EQ(at(9), at(41));
}

std::vector<float> flat_of(CameraOptions options, std::uint64_t serial = 0) {
  options.dtype = DType::kFloat32;
  std::vector<float> pixels(200 * 500);
  Camera(200, 500, options, 1).flat(1, serial, reinterpret_cast<std::byte*>(pixels.data()));
  return pixels;
}

std::pair<double, double> mean_and_variance(std::vector<float> const& values) {
  auto const count = static_cast<double>(values.size());
  double const mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  double squares = 0;
  for (float const value : values) squares += (value - mean) * (value - mean);
  return {mean, squares / count};
}

TEST(Camera, NoiseHasPoissonsVariance) {
  for (double const counts : {3.0, 49.0, 10000.0}) {
    CameraOptions const options{.dark_counts = 0, .flat_counts = counts, .noise = true};
    auto const [mean, variance] = mean_and_variance(flat_of(options));
    EXPECT_NEAR(mean, counts, 4 * std::sqrt(counts / 1e5));
    EXPECT_NEAR(variance, counts, 0.02 * counts);
    EXPECT_EQ(flat_of(options, 1), flat_of(options, 1));
    EXPECT_NE(flat_of(options, 1), flat_of(options, 2));
  }
}

TEST(Camera, ZingersHitTheirShareOfPixels) {
  EXPECT_NEAR(static_cast<double>(std::ranges::count(flat_of({.zingers = 0.01}), 60000.0f)), 1000,
              120);
}

TEST(Camera, RingGainsShowInProjectionsAndNotInFlats) {
  CameraOptions const options{.dtype = DType::kFloat32, .dark_counts = 0, .ring_gain = 0.02};
  std::vector<float> pixels(4000);
  Camera(1, 4000, options, 1)
      .projection(std::vector<float>(4000), 1, 0, reinterpret_cast<std::byte*>(pixels.data()));
  EXPECT_NEAR(std::sqrt(mean_and_variance(pixels).second), 200, 10);
  EXPECT_EQ(mean_and_variance(flat_of(options)).second, 0);
}

struct Stream {
  std::vector<Frame> frames;
  std::uint64_t damaged = 0;
  FaultCounts faults;
};

Stream simulate(SimulatorOptions options) {
  options.detector = {2, 16};
  Simulator simulator(std::make_shared<Phantom>(still_phantom(options.detector)), options);
  Stream stream;
  while (auto const item = simulator.next()) {
    if (auto const* frame = std::get_if<Frame>(&*item)) stream.frames.push_back(*frame);
    stream.damaged += std::holds_alternative<DamagedFrame>(*item) ? 1 : 0;
  }
  stream.faults = simulator.fault_counts();
  return stream;
}

std::vector<std::uint16_t> counts_of(Frame const& frame) {
  auto const* counts = reinterpret_cast<std::uint16_t const*>(frame.pixels.get());
  return {counts, counts + 32};
}

TEST(Simulator, CountsTheFaultsThatItMakes) {
  Stream const stream =
      simulate({.darks = 0, .flats = 0, .projections = 2000, .faults = {0.02, 0.04, 0.06, 0.08}});
  std::map<std::uint64_t, int> seen;
  std::uint64_t late = 0;
  for (Frame const& frame : stream.frames) {
    late += !seen.empty() && frame.header.number < seen.rbegin()->first ? 1 : 0;
    ++seen[frame.header.number];
  }
  EXPECT_EQ(2000 - seen.size(), stream.faults.dropped + stream.faults.malformed);
  EXPECT_EQ(stream.frames.size() - seen.size(), stream.faults.duplicated);
  EXPECT_EQ(late, stream.faults.reordered);
  EXPECT_EQ(stream.damaged, stream.faults.malformed);
  EXPECT_NEAR(static_cast<double>(stream.faults.dropped), 40, 20);
  EXPECT_NEAR(static_cast<double>(stream.faults.malformed), 160, 40);
}

TEST(Simulator, LosesTheBeamAndRetakesFlats) {
  Stream const stream = simulate({.darks = 1,
                                  .flats = 1,
                                  .angle_step_deg = -90,
                                  .projections = 8,
                                  .faults = {.beam_loss_every = 2, .new_flats_every = 2}});
  std::vector<int> air;
  air.reserve(stream.frames.size());
  for (Frame const& frame : stream.frames) air.push_back(counts_of(frame)[0]);
  EXPECT_THAT(
      air, ::testing::ElementsAre(100, 10000, 10000, 10000, 100, 100, 8020, 8020, 8020, 100, 100));
  EXPECT_EQ(stream.frames[6].header.type, FrameType::kFlat);
  EXPECT_EQ(stream.frames.back().header.angle_deg, -630);
}

TEST(Simulator, PrecomputedFramesAreThoseOfEachTurn) {
  SimulatorOptions options{.angle_step_deg = 40, .projections = 20};
  Stream const computed = simulate(options);
  options.precompute = true;
  Stream const repeated = simulate(options);
  ASSERT_EQ(repeated.frames.size(), 40U);
  for (std::size_t i = 0; i < 40; ++i) {
    EXPECT_EQ(counts_of(repeated.frames[i]), counts_of(computed.frames[i]));
    EXPECT_EQ(repeated.frames[i].header.angle_deg, computed.frames[i].header.angle_deg);
  }
}

TEST(Simulator, RefusesWhatCannotWork) {
  EXPECT_THROW(simulate({.angle_step_deg = 0}), Error);
  EXPECT_THROW(simulate({.angle_step_deg = 7, .precompute = true}), Error);
  EXPECT_THROW(simulate({.faults = {.drop = 0.6, .malformed = 0.6}}), Error);
  EXPECT_THROW(simulate({.camera = {.dtype = DType::kUint8}}), Error);
}

}  // namespace
}  // namespace halfturn
