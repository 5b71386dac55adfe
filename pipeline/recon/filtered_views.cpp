#include "pipeline/recon/filtered_views.h"

#include <limits>

namespace halfturn {

std::vector<Pose> FilteredViews::poses() const {
  std::vector<Pose> result;
  result.reserve(views.size());
  for (WeightedView const& view : views) result.push_back(view.pose());
  return result;
}

double mask_radius(Beam const& beam, ReconOptions const& options) {
  if (options.circle_mask && options.circle_radius > 0) return options.circle_radius;
  return options.circle_mask ? beam.field_of_view_radius()
                             : std::numeric_limits<double>::infinity();
}

double attenuation_scale(FilteredViews const& input, ReconOptions const& options) {
  // The ramp filter works in the views' own, binned pixels.
  return 1 / (input.layout().scale() * input.beam.sampling.factor * options.pixel_length);
}

}  // namespace halfturn
