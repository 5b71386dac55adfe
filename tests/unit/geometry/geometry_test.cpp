#include <gmock/gmock.h>

#include <numeric>

#include "pipeline/geometry/arc_weights.h"
#include "pipeline/geometry/beam.h"
#include "tests/support/angles.h"

namespace halfturn {
namespace {

using ::testing::DoubleNear;
using ::testing::Each;
using ::testing::Pointwise;
using testing::steps;

ArcWeights in_degrees(std::vector<double> angles) {
  for (double& angle : angles) angle = to_radians(angle);
  ArcWeights result = arc_weights(angles);
  for (double& weight : result.weights_rad) weight = to_degrees(weight);
  return result;
}

TEST(ArcWeights, RepeatsShareTheirArc) {
  EXPECT_THAT(in_degrees(steps(0, 45, 5)).weights_rad,
              Pointwise(DoubleNear(1e-9), {22.5, 45.0, 45.0, 45.0, 22.5}));
  EXPECT_THAT(in_degrees(steps(16740, -1, 540)).weights_rad, Each(DoubleNear(1.0 / 3, 1e-9)));
}

TEST(ArcWeights, NeighboursCoverLostViews) {
  auto angles = steps(0, 1, 180);
  angles.erase(angles.begin() + 50, angles.begin() + 55);

  ArcWeights const result = in_degrees(angles);

  EXPECT_NEAR(result.weights_rad[49], 3.5, 1e-9);
  EXPECT_NEAR(result.weights_rad[50], 3.5, 1e-9);
  EXPECT_NEAR(std::reduce(result.weights_rad.begin(), result.weights_rad.end()), 180, 1e-9);
  EXPECT_NEAR(result.coverage, 175.0 / 180, 1e-9);
}

TEST(ArcWeights, AMissingWedgeIsNotBridged) {
  ArcWeights const result = in_degrees(steps(-30, 1, 90));
  EXPECT_THAT(result.weights_rad, Each(DoubleNear(1, 1e-9)));
  EXPECT_NEAR(result.coverage, 0.5, 1e-9);
}

TEST(ArcWeights, InterleavedHalfTurnsCoverEverything) {
  EXPECT_EQ(in_degrees(steps(0, 360.0 / 459, 459)).coverage, 1);
  EXPECT_EQ(in_degrees(steps(0, 1.0001, 400)).coverage, 1);
  EXPECT_EQ(in_degrees({}).coverage, 0);
}

TEST(ParallelBeams, TheAxisIsARawColumnWhateverTheCropAndBinning) {
  Beam const beam{{10, 20, 5, 16, 4}, 49.5};
  Grid const grid = beam.volume_grid(16);

  // Raw columns 48 to 51 are binned column 7, and raw rows 10 to 13 are slice 0.
  Matrix34 const at_zero = beam.world_to_pixel(0) * grid;
  EXPECT_THAT(at_zero.rows[0], Pointwise(DoubleNear(1e-12), {1.0, 0.0, 0.0, 7 - 7.5}));
  EXPECT_THAT(at_zero.rows[1], Pointwise(DoubleNear(1e-12), {0.0, 0.0, 1.0, 0.0}));
  // At 90 degrees the top row of the slice falls on the right.
  EXPECT_THAT((beam.world_to_pixel(to_radians(90)) * grid).rows[0],
              Pointwise(DoubleNear(1e-12), {0.0, -1.0, 0.0, 7 + 7.5}));
  EXPECT_EQ(grid.origin.z, 11.5);
  EXPECT_EQ(beam.field_of_view_radius(), 30);
}

}  // namespace
}  // namespace halfturn
