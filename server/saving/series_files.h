#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>

#include "halfturn/v1/saving.pb.h"
#include "pipeline/io/series_writer.h"

namespace halfturn::server {

/// Puts what a watch of volumes delivers in a series: the same, whether the daemon or a client
/// writes it. A volume that does not fit the series begins another. One thread uses it at a time.
class SeriesFiles {
 public:
  /// Throws for a name that is taken, or that no series can have. Creates missing parents.
  SeriesFiles(std::filesystem::path const& path, OutputCompression compression);

  /// The number of the first half-turn, and how many there will be. 0: no end is set.
  void begin(std::uint64_t first, std::uint64_t count);

  void add(v1::VolumeHeader const& header, std::span<std::byte const> voxels);

  /// The same, slice by slice, as `SeriesWriter::next_volume`.
  std::unique_ptr<VolumeWriter> next_volume(v1::VolumeHeader const& header);

  /// Lists the half-turns from the next one up to `end` as missed.
  void miss_up_to(std::uint64_t end, std::string const& reason);

  void close();

  /// Without `id`, `state` and an error.
  v1::Saving const& progress() const { return progress_; }

 private:
  class Volume;

  void prepare(v1::VolumeHeader const& header);
  void count(v1::VolumeHeader const& header, Clipped before);
  void begin_file(VolumeDescription const& volume);

  std::filesystem::path path_;
  OutputCompression compression_;
  std::optional<SeriesWriter> writer_;
  v1::Saving progress_;
};

}  // namespace halfturn::server
