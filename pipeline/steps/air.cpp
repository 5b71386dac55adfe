#include "pipeline/steps/step.h"

namespace halfturn {
namespace {

/// Measures the air at the ends of each row. Whatever next reads the planes divides by it.
void measure_air(Queue& queue, Frames& frames, Array<float> const& levels) {
  FilterSpec const& spec = frames.spec;
  LevelledPlanes& planes = frames.planes;
  std::array<bool, 2> reads_right{false, true};
  if (spec.offset_axis) reads_right.fill(spec.offset_to_left());  // The other end is sample.
  queue.map({planes.shape.slices, planes.shape.rows, 2},
            AirLevels{planes.transmission, planes.shape,
                      ceil_div(spec.corrections.air_columns, frames.sampling.factor), reads_right,
                      levels.data()});
  planes.air_levels = levels.data();
}

}  // namespace

StepSpec air_step() {
  auto const both_ends = [](StepRoom const& room) {
    return std::int64_t{2} * room.planes.slices * room.planes.rows;
  };
  return {.name = "air-columns", .make = maker_of<PlainStep>(&measure_air, both_ends)};
}

}  // namespace halfturn
