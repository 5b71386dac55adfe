#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

#include "pipeline/io/volume_writer.h"

// The formats behind `make_volume_writer`, which checks their arguments and counts their slices.

namespace halfturn {

inline constexpr std::string_view kVolumeAxes = "z:y:x";
inline constexpr std::string_view kSeriesAxes = "time:z:y:x";

enum class OutputFormat { kHdf5, kNexus, kZarr, kTiff, kTiffFolder };

/// By the name's ending. Throws `kInvalidArgument` for that of a format that is not written.
OutputFormat format_of(std::filesystem::path const& path);

std::filesystem::path without_slash(std::filesystem::path const& path);

/// Each throws `kInvalidArgument`.
void require_compressible(std::filesystem::path const& path, OutputCompression compression);
void require_writable(std::filesystem::path const& path, VolumeDescription const& description);

std::unique_ptr<VolumeWriter> make_hdf5_writer(std::filesystem::path const& path,
                                               VolumeDescription const& description,
                                               IfExists if_exists);
std::unique_ptr<VolumeWriter> make_tiff_folder_writer(std::filesystem::path const& folder,
                                                      VolumeDescription const& description,
                                                      IfExists if_exists);
std::unique_ptr<VolumeWriter> make_tiff_writer(std::filesystem::path const& path,
                                               VolumeDescription const& description,
                                               IfExists if_exists);

std::unique_ptr<VolumeWriter> make_zarr_writer(std::filesystem::path const& path,
                                               VolumeDescription const& description,
                                               IfExists if_exists);

/// A file for each, in a folder that exists.
void write_tiff_slices(std::filesystem::path const& folder, VolumeDescription const& description,
                       int first_slice, int slices, void const* voxels);

/// Refuses slices that the volume does not have, and a `commit` before all have been written.
std::unique_ptr<VolumeWriter> count_slices(std::unique_ptr<VolumeWriter> format, int slices);

/// Everything that is stored beside the voxels, each name once.
Attributes all_attributes(VolumeDescription const& description,
                          std::string_view axes = kVolumeAxes);

std::size_t slice_bytes(VolumeDescription const& description);
double volume_bytes(VolumeDescription const& description);

/// Throws `kAlreadyExists` unless `path` is free, or is a file that may be replaced.
void require_replaceable(std::filesystem::path const& path, IfExists if_exists,
                         bool (*is_ours)(std::filesystem::path const&));

/// Throws `kAlreadyExists`. A series that names no `source` cannot be made again.
[[noreturn]] void refuse_live_series(std::filesystem::path const& path);

}  // namespace halfturn
