#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "pipeline/core/dtype.h"
#include "pipeline/core/extent.h"
#include "pipeline/core/value_range.h"
#include "pipeline/io/attributes.h"

namespace halfturn {

struct SharedOutput;
struct WrittenShare;

/// Stored in every volume and slice file as `halfturn_format`.
inline constexpr int kVolumeFormatVersion = 1;

enum class OutputCompression { kNone, kZstd };

struct VolumeDescription {
  Extent3 shape;
  DType dtype = DType::kFloat32;  ///< float32, float16, uint16 or uint8.
  std::string units;              ///< Of the values: "1/mm" or "1/pixel".
  double rotation_axis = 0;       ///< The one used, as a column of the raw detector.
  std::optional<double> voxel_size_um;
  Attributes attributes;  ///< Settings and provenance. The names above win over repeats here.
  int first_number = 0;   ///< In the name of the first file of a folder of TIFFs.
  std::optional<ValueRange> value_range;                     ///< For integers, which must have one.
  OutputCompression compression = OutputCompression::kNone;  ///< Only a Zarr can be compressed.
};

/// What to do where the output's name is taken.
enum class IfExists {
  kRefuse,
  kReplaceOurs,  ///< Replace an empty file or an earlier output, and nothing else.
  kAddSlices,    ///< The same, but in a folder of TIFFs, slices with other numbers stay.
  kReplaceAny,   ///< Replace another program's volume too, but never a scan.
};

/// Writes under a temporary name that ends in ".partial". Only `commit` gives the output its real
/// name, and destroying a writer before that removes what it wrote. Failures throw `kIo`.
class VolumeWriter {
 public:
  virtual ~VolumeWriter() = default;

  /// `voxels` is `[slice][row][column]`. Threads may write different slices at once, in any order.
  virtual void write(int first_slice, int slices, void const* voxels) = 0;

  /// Throws unless every slice has been written. The output is on the disk when it returns.
  virtual void commit() = 0;

  /// For other processes that write some of the slices: see output_share.h. Only a writer that
  /// makes files can be shared.
  virtual SharedOutput share() const;
  virtual void take(WrittenShare const& share);
};

/// Hands all slices to a function, as `write` is given them, and has nothing to commit.
class SliceSink final : public VolumeWriter {
 public:
  using Take = std::function<void(int first_slice, int slices, void const* voxels)>;

  explicit SliceSink(Take take) : take_(std::move(take)) {}

  void write(int first_slice, int slices, void const* voxels) override {
    take_(first_slice, slices, voxels);
  }
  void commit() override {}

 private:
  Take take_;
};

/// An HDF5 file for a name that ends in .h5, .hdf5 or .hdf; NeXus for .nx or .nxs; OME-Zarr for
/// .zarr; a page for each slice for .tif or .tiff; and else a folder of TIFFs named
/// recon_00000.tiff and so on. Creates missing parents. Throws `kAlreadyExists`, or
/// `kResourceExhausted` where the disk has too little room.
std::unique_ptr<VolumeWriter> make_volume_writer(std::filesystem::path const& path,
                                                 VolumeDescription const& description,
                                                 IfExists if_exists = IfExists::kReplaceOurs);

/// Writes a volume that is one slice thick as a TIFF, under a temporary name at first.
void write_tiff(std::filesystem::path const& path, VolumeDescription const& description,
                void const* pixels, IfExists if_exists = IfExists::kReplaceOurs);

}  // namespace halfturn
