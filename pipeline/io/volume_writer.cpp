#include "pipeline/io/volume_writer.h"

#include <algorithm>
#include <mutex>
#include <vector>

#include "pipeline/core/error.h"
#include "pipeline/core/words.h"
#include "pipeline/io/volume_formats.h"

namespace halfturn {
namespace {

namespace fs = std::filesystem;

/// Holds any format to the contract on slices.
class CountingWriter final : public VolumeWriter {
 public:
  CountingWriter(std::unique_ptr<VolumeWriter> format, int slices)
      : format_(std::move(format)), written_(slices) {}

  void write(int first_slice, int slices, void const* voxels) override {
    if (first_slice < 0 || slices < 0 || slices > std::ssize(written_) - first_slice) {
      fail(ErrorCode::kInvalidArgument, "a volume of {} slices has no {} slices from slice {}",
           written_.size(), slices, first_slice);
    }
    format_->write(first_slice, slices, voxels);
    std::scoped_lock const lock(mutex_);
    std::fill_n(written_.begin() + first_slice, slices, true);
  }

  void commit() override {
    std::scoped_lock const lock(mutex_);
    if (auto const missing = std::count(written_.begin(), written_.end(), false)) {
      fail(ErrorCode::kFailedPrecondition, "{} of the volume's {} slices were not written", missing,
           written_.size());
    }
    format_->commit();
  }

 private:
  std::unique_ptr<VolumeWriter> format_;
  std::mutex mutex_;
  std::vector<bool> written_;
};

void validate(fs::path const& path, VolumeDescription const& description) {
  Extent3 const& shape = description.shape;
  if (path.empty()) fail(ErrorCode::kInvalidArgument, "the output needs a name");
  if (std::min({shape.slices, shape.rows, shape.columns}) < 1) {
    fail(ErrorCode::kInvalidArgument, "a volume of {} x {} x {} voxels is empty", shape.slices,
         shape.rows, shape.columns);
  }
  if (description.dtype != DType::kFloat16 && description.dtype != DType::kFloat32) {
    fail(ErrorCode::kInvalidArgument, "volumes are written as float16 or float32, not as {}",
         name_of(description.dtype));
  }
}

std::unique_ptr<VolumeWriter> choose_format(fs::path const& path,
                                            VolumeDescription const& description,
                                            IfExists if_exists) {
  std::string const extension = lower_case(path.extension().native());
  if (fs::path const folder = path.has_filename() ? path : path.parent_path();
      lower_case(folder.extension().native()) == ".zarr") {
    return make_zarr_writer(folder, description, if_exists);
  }
  for (char const* known : {".h5", ".hdf5", ".hdf", ".nx", ".nxs"}) {
    if (extension == known) return make_hdf5_writer(path, description, if_exists);
  }
  if (extension == ".tif" || extension == ".tiff") {
    return make_tiff_writer(path, description, if_exists);
  }
  for (char const* other : {".npy", ".raw", ".png", ".jpg"}) {
    if (extension != other) continue;
    fail(ErrorCode::kInvalidArgument,
         "cannot write {} files: name an .h5 file, a .zarr, or a folder for TIFFs", extension);
  }
  return make_tiff_folder_writer(path, description, if_exists);
}

}  // namespace

Attributes all_attributes(VolumeDescription const& description) {
  Attributes all{{"halfturn_format", std::int64_t{kVolumeFormatVersion}},
                 {"axes", "z:y:x"},
                 {"units", description.units},
                 {"rotation_axis", description.rotation_axis}};
  if (description.voxel_size_um) all.emplace_back("voxel_size_um", *description.voxel_size_um);
  for (auto const& attribute : description.attributes) {
    auto const same = [&](auto const& other) { return other.first == attribute.first; };
    if (std::ranges::none_of(all, same)) all.push_back(attribute);
  }
  return all;
}

std::size_t slice_bytes(VolumeDescription const& description) {
  return size_of(description.dtype) * description.shape.rows * description.shape.columns;
}

double volume_bytes(VolumeDescription const& description) {
  return static_cast<double>(slice_bytes(description)) * description.shape.slices;
}

void require_replaceable(fs::path const& path, IfExists if_exists,
                         bool (*is_ours)(fs::path const&)) {
  std::error_code ignored;
  if (!fs::exists(fs::symlink_status(path, ignored))) return;
  if (if_exists == IfExists::kRefuse) {
    fail(ErrorCode::kAlreadyExists, "{} already exists", path.string());
  }
  if (!fs::is_regular_file(path, ignored) || !(fs::is_empty(path, ignored) || is_ours(path))) {
    fail(ErrorCode::kAlreadyExists,
         "{} already exists and is not an earlier output of halfturn, so it is not replaced",
         path.string());
  }
}

std::unique_ptr<VolumeWriter> make_volume_writer(fs::path const& path,
                                                 VolumeDescription const& description,
                                                 IfExists if_exists) {
  validate(path, description);
  return std::make_unique<CountingWriter>(choose_format(path, description, if_exists),
                                          description.shape.slices);
}

void write_tiff(fs::path const& path, VolumeDescription const& description, void const* pixels,
                IfExists if_exists) {
  validate(path, description);
  auto const writer = make_tiff_writer(path, description, if_exists);
  writer->write(0, 1, pixels);
  writer->commit();
}

}  // namespace halfturn
