#pragma once

#include <span>

#include "pipeline/compute/backprojection.h"
#include "pipeline/compute/kernels/view_binning.h"
#include "pipeline/compute/queue.h"
#include "pipeline/recon/filtered_views.h"
#include "pipeline/recon/method.h"

namespace halfturn {

/// The views with the weights that make their sum true attenuation.
std::vector<PosedView> posed_views(FilteredViews const& input, ReconOptions const& options);

/// Enqueues direct backprojection onto any grid: a slice on any plane, or a block of a volume. The
/// result is true attenuation, and is linear in the views' weights.
void backproject(Queue& queue, FilteredViews const& input, Grid const& grid,
                 ReconOptions const& options, VoxelOutput const& output);

/// Enqueues copies of the views at `to`, one after another, binned into `layout`. The views that it
/// returns are those copies, and are otherwise like the input's.
FilteredViews bin_views(Queue& queue, FilteredViews views, ViewBinning const& binning,
                        ViewLayout const& layout, std::byte* to);

/// `backproject` for a preview in a geometry that is not level: the views are first averaged over
/// blocks of `factor` squared into `scratch`, which has `coarse_view_bytes` for each.
void backproject_coarse(Queue& queue, FilteredViews const& input, int factor, std::byte* scratch,
                        Grid const& grid, ReconOptions const& options, VoxelOutput const& output);
std::size_t coarse_view_bytes(ViewLayout const& layout, int factor);

/// Throws `kInvalidArgument`, naming methods that do apply, for one that needs level rays.
void require_method_for_oblique_rays(Method method, Geometry const& geometry);

/// Whether the rays are parallel, and the detector upright.
bool suits_fourier(Geometry const& geometry);

/// Throws `kFailedPrecondition`, naming a method that does apply, where a vector geometry's views
/// are not an orbit round the z axis, which is all that filtered backprojection can invert.
void require_orbit(Beam const& beam, std::span<Pose const> poses);
void require_orbit(FilteredViews const& input);

}  // namespace halfturn
