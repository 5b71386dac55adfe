#pragma once

// What keeps clients' slices from taking ingest's memory and cores, or each other's turns.

#include <cstddef>
#include <functional>

#include "pipeline/live/results/slice.h"
#include "pipeline/live/window_state.h"

namespace halfturn {

/// What a watch takes of a backend's budget.
std::size_t watched_slice_bytes(Snapshot const& snapshot, Plane const& plane);

/// What all watches together may take: a quarter of the budget as far as a full window leaves it,
/// and always the tenth that the window's plan does not touch.
std::size_t watched_slices_allowance(WindowState const& state);

/// How long an image keeps all watches from the next. Sending takes the cores that fast frames
/// need: three watches with no limit cost a quarter of what a host can take in.
Duration turn_of(Image const& image, FrameFormat const& frames);

/// Throws `kResourceExhausted` where a slice would take memory that the window is yet to need.
void require_room_for_slice(Snapshot const& snapshot, Plane const& plane,
                            std::size_t reserved_bytes);

/// Joins the float32 images that `draw` makes of bands of rows, each some tens of milliseconds'
/// work. An ordinary slice on a GPU is one band.
Image draw_in_bands(Snapshot const& snapshot, Plane const& plane,
                    std::function<Image(Plane const&)> const& draw);

}  // namespace halfturn
