#include "pipeline/recon/direct.h"

#include <vector>

namespace halfturn {

void backproject(Queue& queue, FilteredViews const& input, Grid const& grid,
                 ReconOptions const& options, VoxelOutput const& output) {
  double const scale = attenuation_scale(input, options);
  std::vector<PosedView> views;
  views.reserve(input.views.size());
  for (WeightedView const& view : input.views) {
    views.push_back(
        {view.pixels, input.beam.world_to_pixel(view.angle_rad), view.weight_rad * scale});
  }
  queue.backproject({input.layout(), views, grid, output, options.interpolation,
                     mask_radius(input.beam, options)});
}

}  // namespace halfturn
