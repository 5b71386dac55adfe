#include "tests/support/backends.h"
#include "tests/support/steering_study.h"

namespace halfturn::testing {
namespace {

using ShortStudy = BackendTest;

TEST_P(ShortStudy, AStillSampleRaisesNoChange) {
  SteeringStudy::Still const result = SteeringStudy(shared_backend()).still(60, 11);
  EXPECT_EQ(result.false_events, 0);
  EXPECT_EQ(result.resets, 3);
  EXPECT_GE(result.comparisons, 60U - 1 - 3 * 3);
}

TEST_P(ShortStudy, AClearChangeIsAlwaysFoundOnce) {
  SteeringStudy::Detection const result = SteeringStudy(shared_backend()).detect(4, 0.5, 6, 12);
  EXPECT_EQ(result.found, 6);
  EXPECT_EQ(result.other_events, 0);
}

HALFTURN_ON_EVERY_BACKEND(ShortStudy);

}  // namespace
}  // namespace halfturn::testing
