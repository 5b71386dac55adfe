#pragma once

#include <filesystem>
#include <memory>

#include "pipeline/io/volume_writer.h"

// The formats behind `make_volume_writer`, which checks their arguments and counts their slices.

namespace halfturn {

std::unique_ptr<VolumeWriter> make_hdf5_writer(std::filesystem::path const& path,
                                               VolumeDescription const& description,
                                               IfExists if_exists);
std::unique_ptr<VolumeWriter> make_tiff_folder_writer(std::filesystem::path const& path,
                                                      VolumeDescription const& description,
                                                      IfExists if_exists);
std::unique_ptr<VolumeWriter> make_tiff_writer(std::filesystem::path const& path,
                                               VolumeDescription const& description,
                                               IfExists if_exists);

std::unique_ptr<VolumeWriter> make_zarr_writer(std::filesystem::path const& path,
                                               VolumeDescription const& description,
                                               IfExists if_exists);

/// Everything that is stored beside the voxels, each name once.
Attributes all_attributes(VolumeDescription const& description);

std::size_t slice_bytes(VolumeDescription const& description);
double volume_bytes(VolumeDescription const& description);

/// Throws `kAlreadyExists` unless `path` is free, or is a file that may be replaced.
void require_replaceable(std::filesystem::path const& path, IfExists if_exists,
                         bool (*is_ours)(std::filesystem::path const&));

}  // namespace halfturn
