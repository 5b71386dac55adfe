#pragma once

// OME-Zarr 0.4: a Zarr 2 array for each level of a pyramid, and their scales.

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pipeline/io/output_share.h"
#include "pipeline/io/volume_writer.h"

namespace halfturn::zarr {

/// Throws `kAlreadyExists` unless `path` is free, or is an output that may be replaced. One to
/// which another program has added files, such as labels, may not.
void require_replaceable_output(std::filesystem::path const& path, IfExists if_exists);

/// Creates missing parents.
void write_file(std::filesystem::path const& path, std::string_view bytes);

/// The text of a `.zarray`. `dtype` is as NumPy writes it, such as "<f4".
std::string describe_array(std::vector<std::int64_t> const& shape,
                           std::vector<std::int64_t> const& chunk, std::string const& dtype,
                           OutputCompression compression);

/// The levels of a volume, or of each volume of a series. Chunks are one slice thick, so that
/// threads never share one.
class Pyramid {
 public:
  explicit Pyramid(VolumeDescription description);

  int levels() const { return static_cast<int>(levels_.size()); }

  /// The room that a volume is sure to take, which for a compressed one is none.
  double least_bytes() const;

  /// Writes slices, and those of coarser levels that they complete, to `root/LEVEL/` or for a
  /// series `root/LEVEL/TIME/`. Threads may write different slices at once.
  void write(std::filesystem::path const& root, std::optional<std::int64_t> time, int first_slice,
             int slices, void const* voxels);

  /// The slices that still wait for their partners, which another process has written.
  std::vector<UnpairedSlice> take_unpaired();
  /// Goes on with those of another process.
  void pair(std::filesystem::path const& root, std::optional<std::int64_t> time,
            std::span<UnpairedSlice const> slices);

  /// The text of a level's `.zarray`. A series gives its count of volumes.
  std::string describe_level(int level, std::optional<std::int64_t> times) const;

  /// Writes `.zattrs`, and last `.zgroup`.
  void write_group(std::filesystem::path const& root, bool series) const;

 private:
  struct Level {
    std::array<int, 3> shape{};
    std::array<int, 3> factor{1, 1,
                              1};  ///< Voxels of the volume along each edge of one of its own.

    int chunk(std::size_t axis) const;
  };

  template <class Voxel>
  void write_level(std::filesystem::path const& root, std::optional<std::int64_t> time,
                   std::size_t index, std::pair<int, int> slices, Voxel const* voxels);
  void write_chunks(std::filesystem::path const& folder, Level const& level,
                    void const* voxels) const;
  std::vector<std::byte> exchange(std::size_t level, int slice, std::span<std::byte const> finer);

  VolumeDescription description_;
  std::vector<Level> levels_;
  std::mutex mutex_;
  std::map<std::pair<std::size_t, int>, std::vector<std::byte>> waiting_;
};

}  // namespace halfturn::zarr
