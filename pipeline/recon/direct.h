#pragma once

#include "pipeline/backend/backprojection.h"
#include "pipeline/backend/queue.h"
#include "pipeline/recon/filtered_views.h"

namespace halfturn {

/// Enqueues direct backprojection onto any grid: a slice on any plane, or a block of a volume. The
/// result is true attenuation, and is linear in the views' weights.
void backproject(Queue& queue, FilteredViews const& input, Grid const& grid,
                 ReconOptions const& options, VoxelOutput const& output);

}  // namespace halfturn
