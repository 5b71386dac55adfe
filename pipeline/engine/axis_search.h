#pragma once

#include "pipeline/engine/axis.h"
#include "pipeline/engine/renderer.h"

namespace halfturn {

/// Searches the raw frames of a window that can be reconstructed.
AxisResult search_axis(FrameSet const& window, Renderer& renderer);

}  // namespace halfturn
