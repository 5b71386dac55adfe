#include <hdf5.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "pipeline/core/error.h"
#include "pipeline/io/file_region.h"
#include "pipeline/io/hdf5/hdf5_output.h"
#include "pipeline/io/hdf5/ordered_writes.h"
#include "pipeline/io/output_share.h"
#include "pipeline/io/partial_output.h"
#include "pipeline/io/series_formats.h"
#include "pipeline/io/volume_formats.h"

namespace halfturn {
namespace {

namespace fs = std::filesystem;
using hdf5::check;
using hdf5::Handle;

/// Finding a chunk's address takes HDF5 1.10 a walk over all chunks, so they are few and large.
/// Readers take any part of a chunk that is not compressed without reading the rest.
constexpr std::size_t kChunkBytes = std::size_t{1} << 30;

int chunk_slices(VolumeDescription const& description) {
  int const slices = description.shape.slices;
  auto const most =
      static_cast<int>(std::clamp<std::size_t>(kChunkBytes / slice_bytes(description), 1, slices));
  return ceil_div(slices, ceil_div(slices, most));
}

/// The library only allocates each volume's chunks. Threads fill them around it, and the flush that
/// follows is the first that the file learns of the volume.
class Hdf5Series final : public SeriesFormat {
 public:
  Hdf5Series(fs::path const& partial, fs::path const& path, VolumeDescription const& description)
      : name_(path),
        action_("write " + name_),
        path_(partial),
        description_(description),
        slice_bytes_(slice_bytes(description)),
        chunk_slices_(chunk_slices(description)),
        lacks_nexus_(format_of(path) == OutputFormat::kNexus),
        library_(create_file()),
        file_(File::open_to_write(partial, name_)) {
    hdf5::Lock const lock;
    auto const [slices, rows, columns] = description.shape;
    auto const size = [](int count) { return static_cast<hsize_t>(count); };
    shape_ = {0, size(slices), size(rows), size(columns)};
    std::array const most{H5S_UNLIMITED, shape_[1], shape_[2], shape_[3]};
    std::array const chunk{size(1), size(chunk_slices_), shape_[2], shape_[3]};
    Handle const creation(H5Pcreate(H5P_DATASET_CREATE), action_);
    check(H5Pset_chunk(creation.id(), 4, chunk.data()), action_);
    Handle const space(H5Screate_simple(4, shape_.data(), most.data()), action_);
    data_ = hdf5::create_voxels(library_.id(), description, space.id(), creation.id(), action_);
    flush();
  }

  void begin_volume() override {
    int const slices = description_.shape.slices;
    std::size_t const chunk_bytes = chunk_slices_ * slice_bytes_;
    if (struct stat status{}; fstat(file_.descriptor(), &status) == 0 && status.st_nlink == 0) {
      fail(ErrorCode::kIo, "cannot write {}: it has been deleted", name_);
    }
    require_room(path_, ceil_div(slices, chunk_slices_) * chunk_bytes, name_);
    hdf5::Lock const lock;
    bytes_before_ = file_.size();
    set_volumes(volumes_ + 1);
    std::uint64_t end = *bytes_before_;
    for (int slice = 0; slice < slices; slice += chunk_slices_) {
      std::array<hsize_t, 4> const first{volumes_, static_cast<hsize_t>(slice), 0, 0};
      unsigned filters = 0;
      haddr_t address = HADDR_UNDEF;
      hsize_t bytes = 0;
      check(H5Dget_chunk_info_by_coord(data_.id(), first.data(), &filters, &address, &bytes),
            action_);
      check(address == HADDR_UNDEF ? -1 : 0, action_);
      chunks_.push_back(address);
      end = std::max<std::uint64_t>(end, address + chunk_bytes);
    }
    file_.resize(end);
    std::uint64_t const start = std::ranges::min(chunks_);
    region_.emplace(file_, start, end - start);
  }

  void write(int first_slice, int slices, void const* voxels) override {
    for (int done = 0; done < slices;) {
      int const slice = first_slice + done;
      int const count = std::min(slices - done, chunk_slices_ - slice % chunk_slices_);
      region_->write(offset_of(slice), count * slice_bytes_,
                     static_cast<std::byte const*>(voxels) + done * slice_bytes_);
      done += count;
    }
  }

  SharedOutput share() const override {
    SharedOutput output{fs::absolute(path_)};
    for (int slice = 0; slice < description_.shape.slices; ++slice) {
      output.offsets.push_back(offset_of(slice));
    }
    return output;
  }

  void abandon_volume() override {
    auto const bytes = end_volume();
    if (!bytes) return;
    hdf5::Lock const lock;
    set_volumes(volumes_);
    file_.resize(*bytes);
  }

  void publish(std::span<ColumnTail const> tails) override {
    hdf5::Lock const lock;
    for (ColumnTail const& tail : tails) append(tail);
    if (std::exchange(lacks_nexus_, false)) {
      hdf5::add_nexus(library_.id(), description_, /*series=*/true, action_);
    }
    // From here on the file may list the volume, so its voxels stay whatever happens.
    if (end_volume()) ++volumes_;
    flush();
  }

  void move_to(fs::path const& path) override {
    move_output(path_, path);
    path_ = path;
  }

  void close() override {
    {
      hdf5::Lock const lock;
      columns_.clear();
      data_.close(action_);
      library_.close(action_);
    }
    file_.sync();
    file_.close();
    sync_names(path_.parent_path());
  }

 private:
  Handle create_file() const {
    require_room(path_, 0, name_);
    hdf5::Lock const lock;
    return {H5Fcreate(path_.c_str(), H5F_ACC_EXCL, H5P_DEFAULT, hdf5::ordered_access().id()),
            action_};
  }

  std::uint64_t offset_of(int slice) const {
    return chunks_[slice / chunk_slices_] + slice % chunk_slices_ * slice_bytes_;
  }

  void set_volumes(hsize_t count) {
    shape_[0] = count;
    check(H5Dset_extent(data_.id(), shape_.data()), action_);
  }

  /// The size that the file had before the volume that was begun. Nothing where none was.
  std::optional<std::uint64_t> end_volume() {
    region_.reset();
    chunks_.clear();
    return std::exchange(bytes_before_, std::nullopt);
  }

  void flush() { check(H5Fflush(library_.id(), H5F_SCOPE_LOCAL), action_); }

  static hid_t type_of(SeriesColumn const& column) {
    if (column.kind == 'f') return H5T_NATIVE_DOUBLE;
    return column.kind == 'u' ? H5T_NATIVE_UINT64 : H5T_NATIVE_INT64;
  }

  void append(ColumnTail const& tail) {
    Handle& column = columns_[tail.column.name];
    if (!column) {
      column = hdf5::create_growing(library_.id(), "/exchange/" + std::string(tail.column.name),
                                    type_of(tail.column), {hdf5::kListChunk}, action_);
      if (!tail.column.units.empty()) {
        hdf5::write_attribute(column.id(), "units", std::string(tail.column.units));
      }
    }
    hdf5::extend_list(column.id(), type_of(tail.column), tail.bits.size(), tail.bits.data(),
                      action_);
  }

  std::string name_;
  std::string action_;
  fs::path path_;
  VolumeDescription description_;
  std::size_t slice_bytes_;
  int chunk_slices_;
  bool lacks_nexus_;
  Handle library_;
  File file_;
  Handle data_;
  std::array<hsize_t, 4> shape_{};
  hsize_t volumes_ = 0;
  std::map<std::string_view, Handle> columns_;

  // Of the volume that is being written.
  std::optional<std::uint64_t> bytes_before_;
  std::vector<std::uint64_t> chunks_;
  std::optional<FileRegion> region_;
};

}  // namespace

std::unique_ptr<SeriesFormat> make_hdf5_series(fs::path const& partial, fs::path const& path,
                                               VolumeDescription const& description) {
  return std::make_unique<Hdf5Series>(partial, path, description);
}

}  // namespace halfturn
