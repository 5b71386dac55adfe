#pragma once

// How `recon`, `volume` and `volumes` store voxels.

#include <optional>

#include "clients/cli/command.h"
#include "pipeline/core/levels.h"
#include "pipeline/io/volume_writer.h"

namespace halfturn::cli {

/// Gives the `--dtype` among `options` the integer types, and adds `--value-range` and
/// `--compression` after it.
void add_output_options(Options& options);

std::optional<ValueRange> read_value_range(Arguments const& arguments);

/// Throws where `--output` cannot be compressed.
OutputCompression read_compression(Arguments const& arguments);

/// For integers: says what they stand for, and warns where voxels of so many volumes are clipped.
void print_levels(VolumeDescription const& volume, Clipped clipped, std::int64_t volumes = 1);

}  // namespace halfturn::cli
