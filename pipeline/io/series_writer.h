#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "pipeline/core/levels.h"
#include "pipeline/io/partial_output.h"
#include "pipeline/io/volume_writer.h"

namespace halfturn {

class SeriesFormat;

/// What is stored for each volume of a series.
struct SeriesEntry {
  std::int64_t half_turn = 0;
  /// Of its first frame, in seconds since 1970. A series has times where its first volume has one.
  std::optional<double> time_s;
  std::uint64_t first_frame = 0;
  double first_angle_deg = 0;
  double coverage = 0;
  std::int64_t scan = 0;
  std::int64_t views = 0;
  double rotation_axis = 0;
  std::optional<std::uint64_t> settings_revision;  ///< Of a daemon.
};

/// Throws `kInvalidArgument` for a name that no series can have, and `kAlreadyExists`. Call it
/// before waiting for a first volume.
void require_series_output(std::filesystem::path const& path, OutputCompression compression,
                           IfExists if_exists);

/// Volumes of one shape and type, one after another, as OME-Zarr with a time axis or as HDF5. The
/// output gets its name with its first volume. From then on it opens at any moment, also after a
/// kill or a failure, and shows every finished volume and nothing of an unfinished one.
///
/// One thread uses it, but for the slices of a volume. Failures throw `kIo`.
class SeriesWriter {
 public:
  /// `description` is that of one volume. Creates missing parents.
  SeriesWriter(std::filesystem::path const& path, VolumeDescription const& description,
               IfExists if_exists = IfExists::kRefuse);
  ~SeriesWriter();

  /// Writes a whole volume, `[slice][row][column]`, on many threads.
  void append(SeriesEntry const& entry, void const* voxels);

  /// The same, slice by slice. The volume is finished by its writer's `commit`, and is taken back
  /// if that is destroyed first. There is one such writer at a time, and this outlives it.
  std::unique_ptr<VolumeWriter> next_volume(SeriesEntry const& entry);

  /// Lists half-turns as missed. There is room for this even after a volume has found the disk
  /// full.
  void add_missed(std::int64_t first, std::int64_t count);

  /// Puts the output on the disk. Without a finished volume there is no output.
  void close();

  VolumeDescription const& description() const { return description_; }
  std::int64_t volumes() const { return volumes_; }
  /// Over all finished volumes.
  Clipped clipped() const { return clipped_; }

 private:
  class Volume;

  void finish(SeriesEntry const& entry, Clipped clipped);

  std::filesystem::path path_;
  VolumeDescription description_;
  IfExists if_exists_;
  PartialOutput partial_;
  std::unique_ptr<SeriesFormat> format_;
  std::optional<SeriesEntry> first_;
  std::int64_t volumes_ = 0;
  Clipped clipped_;
  std::vector<std::uint64_t> missed_;  ///< Those that are not in the file yet.
};

}  // namespace halfturn
