#include "pipeline/recording/recording_file.h"

#include <hdf5.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <limits>
#include <tuple>
#include <utility>

#include "pipeline/core/error.h"
#include "pipeline/io/hdf5/ordered_writes.h"
#include "pipeline/live/window/angles.h"

namespace halfturn {
namespace {

constexpr std::int64_t kVersion = 2;
constexpr char const* kOurGroup = "/process/halfturn";
constexpr std::size_t kHugePage = std::size_t{2} << 20;
/// A smaller frame costs less to write than to hand to another thread.
constexpr std::size_t kLeastSharedBytes = std::size_t{128} << 10;
/// The index of this many chunks takes some 2 MiB in HDF5's cache.
constexpr std::uint64_t kMostCachedChunks = 4096;

std::vector<hsize_t> sizes(std::vector<std::uint64_t> const& shape) {
  return {shape.begin(), shape.end()};
}

}  // namespace

RecordingFile::RecordingFile(std::filesystem::path path, std::int64_t scan, std::size_t frame_bytes)
    : path_(std::move(path)), writing_("write " + path_.string()) {
  require_room(path_, 0, path_);
  hdf5::Lock const lock;
  hdf5::Handle const access = hdf5::ordered_access();
  // Two threads that share a huge page get in each other's way. Other sizes would waste room.
  if (frame_bytes > 0 && frame_bytes % kHugePage == 0) {
    hsize_t least_aligned = 0;  // The order of writes rests on this one.
    hdf5::check(H5Pget_alignment(access.id(), &least_aligned, nullptr), writing_);
    hdf5::check(H5Pset_alignment(access.id(), least_aligned, kHugePage), writing_);
  }
  file_ = {H5Fcreate(path_.c_str(), H5F_ACC_EXCL, H5P_DEFAULT, access.id()),
           "create " + path_.string()};
  void* descriptor = nullptr;
  hdf5::check(H5Fget_vfd_handle(file_.id(), H5P_DEFAULT, &descriptor), writing_);
  descriptor_ = *static_cast<int const*>(descriptor);
  hdf5::write_scalar(file_.id(), "implements", "exchange:process");
  hdf5::create_group(file_.id(), "/exchange");
  hdf5::Handle const ours = hdf5::create_group(file_.id(), kOurGroup);
  hdf5::write_attribute(ours.id(), "recording_version", kVersion);
  hdf5::write_attribute(ours.id(), "scan", scan);
  flush();
}

RecordingFile::Growing& RecordingFile::growing(std::string const& name, hdf5::Id type,
                                               std::vector<std::uint64_t> chunk) {
  if (auto const found = datasets_.find(name); found != datasets_.end()) return found->second;
  hdf5::Handle const access(H5Pcreate(H5P_DATASET_ACCESS), writing_);
  hdf5::check(H5Pset_chunk_cache(access.id(), 7, 4 * hdf5::kListChunk * sizeof(double), 1),
              writing_);
  hdf5::Handle dataset =
      hdf5::create_growing(file_.id(), "/exchange/" + name, type, chunk, writing_, access.id());
  if (chunk.size() == 3) hdf5::write_attribute(dataset.id(), "axes", "theta:y:x");
  chunk[0] = 0;
  return datasets_[name] = {std::move(dataset), std::move(chunk)};
}

void RecordingFile::add_frame(std::string const& name, Frame const& frame,
                              std::span<cluster::Twin const> bands) {
  FrameFormat const& format = frame.header.format;
  bool const shared = name == "data" && (format.bytes() >= kLeastSharedBytes || !bands.empty());
  std::size_t const own_bytes = format.bytes() / (1 + bands.size());
  if (shared && !writers_) writers_.emplace(descriptor_, path_);
  if (!bands.empty() && !other_ranks_) {
    other_ranks_.emplace(bands.front()->crew, std::filesystem::absolute(path_), own_bytes);
  }
  if ((writers_ && writers_->failed()) || (other_ranks_ && other_ranks_->failed())) finish_pixels();
  require_room(path_, format.bytes() + (writers_ ? writers_->bytes_under_way() : 0), path_);
  std::optional<std::uint64_t> place;
  {
    hdf5::Lock const lock;
    Growing& stack = growing(
        name, hdf5::datatype(format.dtype).id(),
        {1, static_cast<std::uint64_t>(format.rows), static_cast<std::uint64_t>(format.columns)});
    std::array<hsize_t, 3> const first{stack.shape[0]++, 0, 0};
    hdf5::Id const dataset = stack.dataset.id();
    hdf5::check(H5Dset_extent(dataset, sizes(stack.shape).data()), writing_);
    try {
      hdf5::SkippedWrite skipped(shared ? frame.pixels.get() : nullptr);
      hdf5::check(
          H5Dwrite_chunk(dataset, H5P_DEFAULT, 0, first.data(), format.bytes(), frame.pixels.get()),
          writing_);
      place = skipped.offset;
    } catch (Error const&) {
      // A frame that is listed but was never written would read as black.
      --stack.shape[0];
      H5Dset_extent(dataset, sizes(stack.shape).data());
      throw;
    }
  }
  if (place) writers_->write(projections_, *place, own_bytes, frame.pixels);
  if (!bands.empty()) other_ranks_->write(projections_, place.value(), bands);
  bytes_ += format.bytes();
}

/// Where a write has failed, the file ends before that projection.
void RecordingFile::finish_pixels() {
  auto failure = writers_ ? writers_->finish() : std::nullopt;
  if (auto theirs = other_ranks_ ? other_ranks_->finish() : std::nullopt) {
    if (!failure || theirs->index < failure->index) failure = std::move(theirs);
  }
  if (!failure) return;
  std::size_t const left = numbers_.size() - (projections_ - failure->index);
  angles_deg_.resize(left);
  numbers_.resize(left);
  times_s_.resize(left);
  heights_.resize(heights_.size() -
                  std::min<std::size_t>(heights_.size(), projections_ - failure->index));
  hdf5::Lock const lock;
  Growing& stack = datasets_.at("data");
  stack.shape[0] = projections_ = failure->index;
  H5Dset_extent(stack.dataset.id(), sizes(stack.shape).data());
  throw Error(ErrorCode::kIo, failure->reason);
}

void RecordingFile::add_projection(Frame const& frame, WallTime time, bool angle_implied,
                                   std::span<cluster::Twin const> bands) {
  add_frame("data", frame, bands);
  if (angle_implied) {
    if (implied_.empty() || implied_.back().second != projections_) {
      implied_.emplace_back(projections_, projections_);
    }
    ++implied_.back().second;
  }
  constexpr double kNone = std::numeric_limits<double>::quiet_NaN();
  if (frame.header.height && !std::exchange(has_heights_, true))
    heights_.assign(projections_, kNone);
  if (has_heights_) heights_.push_back(frame.header.height.value_or(kNone));
  ++projections_;
  angles_deg_.push_back(angle_implied && step_deg_ ? angle_of_frame(frame.header.number, *step_deg_)
                                                   : frame.header.angle_deg.value());
  numbers_.push_back(frame.header.number);
  times_s_.push_back(std::chrono::duration<double>(time.time_since_epoch()).count());
  if (auto const& vectors = frame.header.vectors) {
    hdf5::Lock const lock;
    std::vector<double> numbers(vectors->numbers.begin(), vectors->numbers.end());
    write_column("vectors", H5T_NATIVE_DOUBLE, "mm", numbers);
  }
}

void RecordingFile::mark_in_use(std::string const& name) {
  hdf5::Lock const lock;
  hdf5::write_attribute(datasets_.at(name).dataset.id(), "after_projections", projections());
  hdf5::write_attribute(datasets_.at(name).dataset.id(), "series", ++series_in_use_);
}

void RecordingFile::rename_references(std::string const& name, std::string const& new_name) {
  hdf5::Lock const lock;
  hdf5::check(H5Lmove(file_.id(), ("/exchange/" + name).c_str(), file_.id(),
                      ("/exchange/" + new_name).c_str(), H5P_DEFAULT, H5P_DEFAULT),
              writing_);
  datasets_[new_name] = std::move(datasets_.extract(name).mapped());
}

void RecordingFile::set_angle_step(double step_deg) {
  if (std::exchange(step_deg_, step_deg) == step_deg || implied_.empty()) return;
  finish_pixels();
  hdf5::Lock const lock;
  write_columns();
  hdf5::Id const numbers = datasets_.at("frame_number").dataset.id();
  hdf5::Id const angles = datasets_.at("theta").dataset.id();
  for (auto [first, end] : implied_) {
    for (; first < end; first += hdf5::kListChunk) {
      std::uint64_t const count = std::min(end - first, hdf5::kListChunk);
      hdf5::Hyperslab const part{{first}, {count}};
      std::vector<std::uint64_t> read(count);
      hdf5::read_block(numbers, H5T_NATIVE_UINT64, part, read.data(), writing_);
      std::vector<double> mended(count);
      std::ranges::transform(read, mended.begin(),
                             [&](auto number) { return angle_of_frame(number, step_deg); });
      hdf5::write_block(angles, H5T_NATIVE_DOUBLE, part, mended.data(), writing_);
    }
  }
}

template <class T>
void RecordingFile::write_column(std::string const& name, hdf5::Id type, char const* units,
                                 std::vector<T>& values) {
  if (values.empty()) return;
  Growing& column = growing(name, type, {hdf5::kListChunk});
  hdf5::Id const dataset = column.dataset.id();
  if (column.shape[0] == 0 && units != nullptr) hdf5::write_attribute(dataset, "units", units);
  hdf5::extend_list(dataset, type, values.size(), values.data(), writing_);
  column.shape[0] += values.size();
  values.clear();
}

void RecordingFile::describe(std::string const& name, Attributes const& attributes) {
  hdf5::Lock const lock;
  std::string const path = fmt::format("{}/{}", kOurGroup, name);
  if (hdf5::try_open_group(file_.id(), path)) {
    hdf5::check(H5Ldelete(file_.id(), path.c_str(), H5P_DEFAULT), writing_);
  }
  hdf5::Handle const group = hdf5::create_group(file_.id(), path);
  for (auto const& [key, value] : attributes) hdf5::write_attribute(group.id(), key, value);
}

void RecordingFile::add_text(std::string const& name, std::string const& text) {
  hdf5::Lock const lock;
  hdf5::write_scalar(file_.id(), fmt::format("{}/{}", kOurGroup, name), text);
}

void RecordingFile::write_columns() {
  write_column("height", H5T_NATIVE_DOUBLE, "rows", heights_);
  write_column("theta", H5T_NATIVE_DOUBLE, "degrees", angles_deg_);
  write_column("frame_number", H5T_NATIVE_UINT64, nullptr, numbers_);
  write_column("time", H5T_NATIVE_DOUBLE, "s", times_s_);
}

void RecordingFile::write_structure() {
  write_columns();
  hdf5::check(H5Fflush(file_.id(), H5F_SCOPE_LOCAL), writing_);
  hsize_t size = 0;
  hdf5::check(H5Fget_filesize(file_.id(), &size), writing_);
  flushed_size_ = size;
}

void RecordingFile::flush() {
  finish_pixels();
  locate();  // A flush would pad a file that has been cut short.
  hdf5::Lock const lock;
  write_structure();
  if (projections_ >= cached_from_ + kMostCachedChunks) forget_structure();
}

/// After a flush all of HDF5's cache is on the disk, so emptying it writes nothing.
void RecordingFile::forget_structure() {
  H5AC_cache_config_t cache{.version = H5AC__CURR_CACHE_CONFIG_VERSION};
  hdf5::check(H5Fget_mdc_config(file_.id(), &cache), writing_);
  for (bool const evictions : {true, false}) {
    cache.evictions_enabled = evictions;
    cache.set_initial_size = true;
    cache.min_size = cache.initial_size = evictions ? 16 << 10 : 1 << 20;
    hdf5::check(H5Fset_mdc_config(file_.id(), &cache), writing_);
    hdf5::try_open_group(file_.id(), kOurGroup);  // The cache shrinks when it is next used.
  }
  cached_from_ = projections_;
}

std::filesystem::path const& RecordingFile::locate() {
  struct stat file{};
  if (fstat(descriptor_, &file) != 0)
    fail(ErrorCode::kIo, "cannot {}: {}", writing_, system_reason());
  if (static_cast<std::uint64_t>(file.st_size) < flushed_size_) {
    fail(ErrorCode::kIo, "cannot {}: another program has cut it short", writing_);
  }
  auto const is_at = [&](std::filesystem::path const& path) {
    struct stat named{};
    return stat(path.c_str(), &named) == 0 && named.st_ino == file.st_ino &&
           named.st_dev == file.st_dev;
  };
  if (is_at(path_)) return path_;
  std::error_code ignored;
  auto moved = std::filesystem::read_symlink(fmt::format("/proc/self/fd/{}", descriptor_), ignored);
  // NFS keeps a file that is deleted while it is open under such a name.
  if (!is_at(moved) || moved.filename().string().starts_with(".nfs")) {
    fail(ErrorCode::kIo, "cannot {}: it has been deleted", writing_);
  }
  path_ = std::move(moved);
  return path_;
}

void RecordingFile::close(bool complete) {
  try {
    finish_pixels();
  } catch (Error const&) {
    if (complete) throw;
  }
  other_ranks_.reset();
  hdf5::Lock const lock;
  write_structure();
  // Readers ignore whatever this fails to cut off.
  if (writers_) std::ignore = ftruncate(descriptor_, static_cast<off_t>(flushed_size_));
  writers_.reset();
  if (complete) {
    hdf5::write_attribute(hdf5::try_open_group(file_.id(), kOurGroup).id(), "complete",
                          std::int64_t{1});
  }
  datasets_.clear();
  file_.close(writing_);
}

}  // namespace halfturn
