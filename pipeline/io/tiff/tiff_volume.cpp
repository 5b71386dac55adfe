#include <tiffio.h>
#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <vector>

#include "pipeline/core/error.h"
#include "pipeline/io/file.h"
#include "pipeline/io/one_file_writer.h"
#include "pipeline/io/output_share.h"
#include "pipeline/io/partial_output.h"
#include "pipeline/io/tiff/tiff.h"
#include "pipeline/io/tiff/tiff_pages.h"
#include "pipeline/io/volume_formats.h"

namespace halfturn {
namespace {

namespace fs = std::filesystem;

constexpr char const* kSoftware = "halfturn";
constexpr std::string_view kSlicePrefix = "recon_";

bool is_our_tiff(fs::path const& path) {
  Tiff const tiff(path, "rm");
  char const* software = nullptr;
  return tiff && TIFFGetField(tiff.get(), TIFFTAG_SOFTWARE, &software) == 1 &&
         std::string_view(software) == kSoftware;
}

/// Writes the slices of one volume, each as a file with one uncompressed strip.
class SliceFormat {
 public:
  explicit SliceFormat(VolumeDescription description) : description_(std::move(description)) {
    nlohmann::ordered_json json;
    for (auto const& attribute : all_attributes(description_)) {
      std::visit([&](auto const& value) { json[attribute.first] = value; }, attribute.second);
    }
    json.erase("axes");  // Readers would take it for the axes of this one file.
    json["slices"] = description_.shape.slices;
    text_ = json.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
  }

  std::size_t bytes() const { return slice_bytes(description_); }

  void write(fs::path const& path, void const* pixels) const {
    Tiff const owner(path, bytes() < 0xF0000000U ? "w" : "w8");
    TIFF* const tiff = owner.get();
    auto const size = static_cast<tmsize_t>(bytes());
    if (tiff != nullptr) describe(tiff);
    // A raw strip goes to the file as it is, without a copy.
    if (tiff == nullptr || TIFFWriteRawStrip(tiff, 0, const_cast<void*>(pixels), size) != size ||
        TIFFFlush(tiff) != 1) {
      fail_to("write", path);
    }
    File::open(path).start_sync(0, bytes());
  }

  /// Writes a file with a page for each slice, and returns where in it their voxels belong.
  std::vector<std::uint64_t> write_empty_pages(fs::path const& path) const {
    int const pages = description_.shape.slices;
    bool const big = volume_bytes(description_) + 512.0 * pages > 0xF0000000U;
    Tiff const owner(path, big ? "w8" : "w");
    TIFF* const tiff = owner.get();
    auto const require = [&](bool done) {
      if (!done) fail_to("write", path);
    };
    require(tiff != nullptr);
    std::vector<std::uint64_t> offsets;
    for (int page = 0; page < pages; ++page) {
      describe(tiff, page == 0);
      require(TIFFSetupStrips(tiff) == 1);
      std::uint64_t* offset = nullptr;
      std::uint64_t* count = nullptr;
      require(TIFFGetField(tiff, TIFFTAG_STRIPOFFSETS, &offset) == 1 &&
              TIFFGetField(tiff, TIFFTAG_STRIPBYTECOUNTS, &count) == 1);
      // The library puts each directory at the end of the file, and so behind the hole.
      *offset = offsets.emplace_back(round_up<std::uint64_t>(fs::file_size(path), 16));
      *count = bytes();
      require(ftruncate(TIFFFileno(tiff), static_cast<off_t>(*offset + *count)) == 0);
      require(TIFFWriteDirectory(tiff) == 1);
    }
    return offsets;
  }

 private:
  void describe(TIFF* tiff, bool first_page = true) const {
    TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, description_.shape.columns);
    TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, description_.shape.rows);
    TIFFSetField(tiff, TIFFTAG_ROWSPERSTRIP, description_.shape.rows);
    TIFFSetField(tiff, TIFFTAG_SAMPLESPERPIXEL, 1);
    TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, static_cast<int>(8 * size_of(description_.dtype)));
    TIFFSetField(tiff, TIFFTAG_SAMPLEFORMAT,
                 is_levels(description_.dtype) ? SAMPLEFORMAT_UINT : SAMPLEFORMAT_IEEEFP);
    TIFFSetField(tiff, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
    TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    TIFFSetField(tiff, TIFFTAG_SOFTWARE, kSoftware);
    if (first_page) TIFFSetField(tiff, TIFFTAG_IMAGEDESCRIPTION, text_.c_str());
    if (description_.voxel_size_um.value_or(0) > 0) {
      double const per_centimetre = 1e4 / *description_.voxel_size_um;
      TIFFSetField(tiff, TIFFTAG_RESOLUTIONUNIT, RESUNIT_CENTIMETER);
      TIFFSetField(tiff, TIFFTAG_XRESOLUTION, per_centimetre);
      TIFFSetField(tiff, TIFFTAG_YRESOLUTION, per_centimetre);
    }
  }

  VolumeDescription description_;
  std::string text_;
};

std::string slice_name(int slice) { return fmt::format("{}{:05}.tiff", kSlicePrefix, slice); }

/// The files in a folder that the new volume replaces. Throws where any of them may not be.
std::vector<fs::path> earlier_slices(fs::path const& folder, VolumeDescription const& description,
                                     IfExists if_exists) {
  std::string const first = slice_name(description.first_number);
  std::string const last = slice_name(description.first_number + description.shape.slices - 1);
  std::vector<fs::path> slices;
  std::error_code error;
  for (auto const& entry : fs::directory_iterator(folder, error)) {
    std::string const name = entry.path().filename();
    if (!name.starts_with(kSlicePrefix) || !name.ends_with(".tiff")) continue;
    if (if_exists == IfExists::kAddSlices && (name < first || name > last)) continue;
    require_replaceable(entry.path(), if_exists,
                        if_exists == IfExists::kReplaceAny ? is_tiff : is_our_tiff);
    slices.push_back(entry.path());
  }
  if (error) fail(ErrorCode::kIo, "cannot list {}: {}", folder.string(), error.message());
  std::ranges::sort(slices);
  return slices;
}

/// A new folder is renamed as a whole. One that exists may be a mount point or hold other files, so
/// the slices gather in a folder inside it, and move up at the end.
class TiffFolderWriter final : public VolumeWriter {
 public:
  TiffFolderWriter(fs::path const& folder, VolumeDescription const& description, IfExists if_exists,
                   bool exists)
      : folder_(folder),
        if_exists_(if_exists),
        exists_(exists),
        description_(description),
        partial_(exists ? folder / "recon" : folder, volume_bytes(description)) {
    std::error_code error;
    fs::create_directory(partial_.path(), error);
    if (error) fail(ErrorCode::kIo, "cannot write {}: {}", folder.string(), error.message());
  }

  void write(int first_slice, int slices, void const* voxels) override {
    write_tiff_slices(partial_.path(), description_, first_slice, slices, voxels);
  }

  SharedOutput share() const override { return {fs::absolute(partial_.path())}; }

  void commit() override {
    if (!exists_) {
      rename_output(partial_.path(), folder_);
      return;
    }
    sync_output(partial_.path());
    for (fs::path const& slice : earlier_slices(folder_, description_, if_exists_)) {
      move_output(slice, partial_.path() / ("old_" + slice.filename().string()));
    }
    // The old first slice goes first and the new one comes last, so a stack that has it is whole.
    for (int slice = description_.shape.slices - 1; slice >= 0; --slice) {
      move_output(partial_.path() / name_of(slice), folder_ / name_of(slice));
    }
    sync_names(folder_);
  }

 private:
  std::string name_of(int slice) const { return slice_name(description_.first_number + slice); }

  fs::path folder_;
  IfExists if_exists_;
  bool exists_;
  VolumeDescription description_;
  PartialOutput partial_;
};

}  // namespace

void write_tiff_slices(fs::path const& folder, VolumeDescription const& description,
                       int first_slice, int slices, void const* voxels) {
  SliceFormat const format(description);
  for (int i = 0; i < slices; ++i) {
    format.write(folder / slice_name(description.first_number + first_slice + i),
                 static_cast<std::byte const*>(voxels) + i * format.bytes());
  }
}

std::unique_ptr<VolumeWriter> make_tiff_writer(fs::path const& path,
                                               VolumeDescription const& description,
                                               IfExists if_exists) {
  return make_one_file_writer(
      path, description, [=] { require_replaceable(path, if_exists, is_our_tiff); },
      [&](fs::path const& partial) { return SliceFormat(description).write_empty_pages(partial); });
}

std::unique_ptr<VolumeWriter> make_tiff_folder_writer(fs::path const& folder,
                                                      VolumeDescription const& description,
                                                      IfExists if_exists) {
  std::error_code ignored;
  bool const exists = if_exists != IfExists::kRefuse && fs::is_directory(folder, ignored);
  if (exists) {
    earlier_slices(folder, description, if_exists);
  } else {
    require_replaceable(folder, IfExists::kRefuse, is_our_tiff);
  }
  return std::make_unique<TiffFolderWriter>(folder, description, if_exists, exists);
}

}  // namespace halfturn
