#include "pipeline/recon/filtered_views.h"

#include <limits>

namespace halfturn {

double mask_radius(ParallelBeam const& beam, ReconOptions const& options) {
  if (options.circle_mask && options.circle_radius > 0) return options.circle_radius;
  return options.circle_mask ? beam.field_of_view_radius()
                             : std::numeric_limits<double>::infinity();
}

double attenuation_scale(FilteredViews const& input, ReconOptions const& options) {
  // The ramp filter works in the views' own, binned pixels.
  return 1 / (input.layout().scale() * input.beam.sampling.factor * options.pixel_length);
}

}  // namespace halfturn
