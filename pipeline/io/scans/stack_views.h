#pragma once

#include <vector>

#include "pipeline/io/scans/frame_stack.h"

// Stacks that show another one's frames in some other way.

namespace halfturn {

/// With rows and columns exchanged.
Stack make_transposed_stack(Stack const& stack);

/// `frames` frames, of which those at `places`, which rise, are the stack's. The rest are not
/// written.
Stack make_spread_stack(Stack const& stack, std::vector<int> const& places, int frames);

/// The bits of a stack of int16 as uint16.
Stack make_unsigned_stack(Stack const& stack);

/// Float32 frames in which what lies above `dark`, an image, is multiplied by each frame's gain.
Stack make_scaled_stack(Stack const& stack, std::vector<float> const& gains,
                        std::shared_ptr<std::vector<float> const> const& dark);

}  // namespace halfturn
