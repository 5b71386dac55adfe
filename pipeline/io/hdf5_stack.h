#pragma once

#include <memory>

#include "pipeline/io/frame_stack.h"
#include "pipeline/io/hdf5.h"

namespace halfturn {

enum class StackOrder {
  kFrames,     ///< `[frame][row][column]`, or a lone `[row][column]`.
  kSinograms,  ///< `[row][frame][column]`.
};

/// The frames in a dataset. Plain and gzip-compressed ones are read without holding HDF5's lock.
/// Call it with a `Lock` held. Throws for a dataset that holds no frames or cannot be read.
std::shared_ptr<FrameStack const> make_hdf5_stack(hdf5::Handle dataset, StackOrder order);

}  // namespace halfturn
