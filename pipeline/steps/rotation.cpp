#include <cmath>

#include "pipeline/steps/step.h"

namespace halfturn {
namespace {

void rotate(Queue& queue, Frames& frames, Array<float> const& rotated) {
  FrameRotation const& turn = frames.spec.corrections.rotation.value();
  LevelledPlanes const planes = frames.planes;
  queue.map(planes.shape, RotatePlanes{planes, rotated.data(), frames.row_at(turn.pivot_row),
                                       frames.column_at(turn.pivot_column),
                                       static_cast<float>(std::sin(turn.angle_rad)),
                                       static_cast<float>(1 - std::cos(turn.angle_rad))});
  frames.planes = {rotated.data(), planes.shape, nullptr, planes.air};
}

}  // namespace

StepSpec rotation_step(FilterSpec const& spec) {
  FrameRotation const& turn = spec.corrections.rotation.value();
  double const moved = turn.pivot_column * std::abs(std::sin(turn.angle_rad)) +
                       turn.pivot_row * (1 - std::cos(turn.angle_rad));
  // Interpolation reads one more row.
  return {.name = "rotate-proj-angle",
          .reach_rows = static_cast<int>(std::ceil(moved / spec.plane_factor())) + 1,
          .make = maker_of<PlainStep>(&rotate)};
}

}  // namespace halfturn
