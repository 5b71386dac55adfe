#pragma once

#include <optional>

#include "pipeline/io/frame_stack.h"
#include "pipeline/io/hdf5.h"

namespace halfturn {

// Each gives nothing for a file of another layout, and throws for a broken one of its own. Hold an
// `hdf5::Lock`.

std::optional<ScanContents> read_data_exchange(hdf5::Id file, ScanOptions const& options);
std::optional<ScanContents> read_nxtomo(hdf5::Id file, ScanOptions const& options);

}  // namespace halfturn
