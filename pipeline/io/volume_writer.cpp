#include "pipeline/io/volume_writer.h"

#include <algorithm>
#include <mutex>
#include <vector>

#include "pipeline/core/error.h"
#include "pipeline/core/levels.h"
#include "pipeline/core/words.h"
#include "pipeline/io/output_share.h"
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

  SharedOutput share() const override { return format_->share(); }

  void take(WrittenShare const& share) override {
    format_->take(share);
    std::scoped_lock const lock(mutex_);
    for (int const slice : share.slices) written_.at(slice) = true;
  }

 private:
  std::unique_ptr<VolumeWriter> format_;
  std::mutex mutex_;
  std::vector<bool> written_;
};

std::unique_ptr<VolumeWriter> choose_format(fs::path const& path,
                                            VolumeDescription const& description,
                                            IfExists if_exists) {
  switch (format_of(path)) {
    case OutputFormat::kZarr:
      return make_zarr_writer(without_slash(path), description, if_exists);
    case OutputFormat::kHdf5:
    case OutputFormat::kNexus:
      return make_hdf5_writer(path, description, if_exists);
    case OutputFormat::kTiff:
      return make_tiff_writer(path, description, if_exists);
    default:
      return make_tiff_folder_writer(without_slash(path), description, if_exists);
  }
}

}  // namespace

SharedOutput VolumeWriter::share() const { throw std::logic_error("this output is no file"); }

void VolumeWriter::take(WrittenShare const& /*share*/) {}

fs::path without_slash(fs::path const& path) {
  return path.has_filename() ? path : path.parent_path();
}

OutputFormat format_of(fs::path const& path) {
  if (path.empty()) fail(ErrorCode::kInvalidArgument, "the output needs a name");
  if (lower_case(without_slash(path).extension().native()) == ".zarr") return OutputFormat::kZarr;
  std::string const extension = lower_case(path.extension().native());
  if (extension == ".h5" || extension == ".hdf5" || extension == ".hdf") return OutputFormat::kHdf5;
  if (extension == ".nx" || extension == ".nxs") return OutputFormat::kNexus;
  if (extension == ".tif" || extension == ".tiff") return OutputFormat::kTiff;
  for (char const* other : {".npy", ".raw", ".png", ".jpg"}) {
    if (extension != other) continue;
    fail(ErrorCode::kInvalidArgument,
         "cannot write {} files: name an .h5 file, a .zarr, a .tif, or a folder for TIFFs",
         extension);
  }
  return OutputFormat::kTiffFolder;
}

void require_compressible(fs::path const& path, OutputCompression compression) {
  if (compression == OutputCompression::kNone || format_of(path) == OutputFormat::kZarr) return;
  fail(ErrorCode::kInvalidArgument, "only a .zarr can be compressed, not {}", path.string());
}

void require_writable(fs::path const& path, VolumeDescription const& description) {
  Extent3 const& shape = description.shape;
  if (std::min({shape.slices, shape.rows, shape.columns}) < 1) {
    fail(ErrorCode::kInvalidArgument, "a volume of {} x {} x {} voxels is empty", shape.slices,
         shape.rows, shape.columns);
  }
  require_volume_type(description.dtype, description.value_range);
  if (is_levels(description.dtype) && !description.value_range) {
    fail(ErrorCode::kInvalidArgument, "a volume of {} needs a value range",
         name_of(description.dtype));
  }
  require_compressible(path, description.compression);
}

std::unique_ptr<VolumeWriter> count_slices(std::unique_ptr<VolumeWriter> format, int slices) {
  return std::make_unique<CountingWriter>(std::move(format), slices);
}

Attributes all_attributes(VolumeDescription const& description, std::string_view axes) {
  Attributes all{{"halfturn_format", std::int64_t{kVolumeFormatVersion}},
                 {"axes", std::string(axes)},
                 {"units", description.units},
                 {"rotation_axis", description.rotation_axis}};
  if (description.voxel_size_um) all.emplace_back("voxel_size_um", *description.voxel_size_um);
  if (auto const range = description.value_range) {
    all.emplace_back("scale", scale_of(*range, description.dtype));
    all.emplace_back("offset", range->low);
  }
  all.emplace_back("dtype", std::string(name_of(description.dtype)));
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

void refuse_live_series(fs::path const& path) {
  fail(ErrorCode::kAlreadyExists,
       "{} is a series that was saved from a daemon, so it is not replaced", path.string());
}

std::unique_ptr<VolumeWriter> make_volume_writer(fs::path const& path,
                                                 VolumeDescription const& description,
                                                 IfExists if_exists) {
  require_writable(path, description);
  return count_slices(choose_format(path, description, if_exists), description.shape.slices);
}

void write_tiff(fs::path const& path, VolumeDescription const& description, void const* pixels,
                IfExists if_exists) {
  require_writable(path, description);
  auto const writer = make_tiff_writer(path, description, if_exists);
  writer->write(0, 1, pixels);
  writer->commit();
}

}  // namespace halfturn
