#include "pipeline/io/hdf5_stack.h"

#include <fmt/format.h>
#include <hdf5.h>

#include <algorithm>
#include <cstring>

#include "pipeline/core/byte_order.h"
#include "pipeline/core/error.h"
#include "pipeline/io/hdf5_checks.h"
#include "pipeline/io/hdf5_chunks.h"

namespace halfturn {
namespace {

using hdf5::check;
using hdf5::Handle;

constexpr std::uint64_t kMaxFrames = std::uint64_t{1} << 24;
constexpr std::uint64_t kMaxEdge = 65536;

struct StoredType {
  DType dtype = DType::kFloat32;
  bool native = false;  ///< The stored bytes are `dtype`'s, in one order or the other.
  bool swapped = false;
};

StoredType stored_type(hdf5::Id dataset) {
  Handle const type(H5Dget_type(dataset), "read a dataset's type");
  if (H5Tget_class(type.id()) != H5T_INTEGER && H5Tget_class(type.id()) != H5T_FLOAT) {
    fail(ErrorCode::kInvalidArgument, "{} does not hold numbers", hdf5::path_of(dataset));
  }
  for (DType const dtype : {DType::kUint8, DType::kUint16, DType::kUint32, DType::kFloat32}) {
    Handle const ours = hdf5::datatype(dtype);
    if (H5Tequal(type.id(), ours.id()) > 0) return {dtype, true, false};
    check(H5Tset_order(ours.id(), H5T_ORDER_BE), "make a datatype");
    if (H5Tequal(type.id(), ours.id()) > 0) return {dtype, true, true};
  }
  return {};
}

class Hdf5Stack final : public FrameStack {
 public:
  Hdf5Stack(Handle dataset, StackOrder order)
      : dataset_(std::move(dataset)),
        path_(hdf5::path_of(dataset_.id())),
        type_(stored_type(dataset_.id())) {
    std::vector<std::uint64_t> shape = hdf5::shape_of(dataset_.id());
    auto const refuse = [&](std::string_view why) {
      fail(ErrorCode::kInvalidArgument, "{} has the shape ({}), but {}", path_,
           fmt::join(hdf5::shape_of(dataset_.id()), ", "), why);
    };
    if (shape.size() != 2 && shape.size() != 3) refuse("frames need two or three dimensions");
    rank_ = static_cast<int>(shape.size());
    if (rank_ == 2) shape.insert(shape.begin(), 1);
    frame_axis_ = rank_ == 3 && order == StackOrder::kSinograms ? 1 : 0;
    std::uint64_t const frames = shape[frame_axis_];
    std::uint64_t const rows = shape[1 - frame_axis_];
    if (frames > kMaxFrames || std::min(rows, shape[2]) < 1 ||
        std::max(rows, shape[2]) > kMaxEdge) {
      refuse(
          fmt::format("the limits are {} frames of 1 to {} pixels a side", kMaxFrames, kMaxEdge));
    }
    info_.frames = static_cast<int>(frames);
    info_.format = {static_cast<int>(rows), static_cast<int>(shape[2]), type_.dtype};
    bool const compressed = hdf5::require_readable(dataset_.id());
    written_.assign(frames, true);
    if (rank_ == 3 && frames > 0) study_chunks(compressed);
  }

  StackInfo const& info() const override { return info_; }
  bool written(int frame) const override { return written_[frame]; }

  void read(StackRange const& range, DType dtype, std::byte* pixels) const override {
    hdf5::Triple first{range.first_frame, range.first_row, 0};
    hdf5::Triple count{range.frames, range.rows, info_.format.columns};
    std::array<std::int64_t, 2> strides{count[1] * count[2], count[2]};
    if (frame_axis_ == 1) {
      std::swap(first[0], first[1]);
      std::swap(count[0], count[1]);
      std::swap(strides[0], strides[1]);
    }
    if (chunks_ && chunks_->direct() && type_.native && dtype == type_.dtype) {
      chunks_->read(first, count, strides, pixels);
      if (type_.swapped)
        copy_swapped(pixels, count[0] * count[1] * count[2], size_of(dtype), pixels);
    } else if (frame_axis_ == 0) {
      read_with_library(first, count, dtype, pixels);
    } else {
      std::size_t const size = size_of(dtype);
      std::vector<std::byte> stored(count[0] * count[1] * count[2] * size);
      read_with_library(first, count, dtype, stored.data());
      for (std::int64_t line = 0; line < count[0] * count[1]; ++line) {
        std::memcpy(pixels + (line / count[1] * strides[0] + line % count[1] * strides[1]) * size,
                    stored.data() + line * count[2] * size, count[2] * size);
      }
    }
  }

 private:
  void study_chunks(bool compressed) {
    hdf5::Chunks const& chunks = chunks_.emplace(dataset_.id());
    std::int64_t const frames = std::min<std::int64_t>(chunks.shape()[frame_axis_], info_.frames);
    if (compressed) {
      info_.block_rows = static_cast<int>(
          std::min<std::int64_t>(chunks.shape()[1 - frame_axis_], info_.format.rows));
      // A virtual dataset has no chunks of its own. Its sources most often have one for each frame.
      if (!hdf5::filters_of(dataset_.id()).empty()) info_.block_frames = static_cast<int>(frames);
    }
    for (hdf5::Triple const& origin : chunks.unwritten()) {
      std::fill_n(written_.begin() + origin[frame_axis_],
                  std::min(frames, info_.frames - origin[frame_axis_]), false);
    }
  }

  void read_with_library(hdf5::Triple first, hdf5::Triple count, DType dtype, std::byte* to) const {
    hdf5::Lock const lock;
    std::vector<hsize_t> const start(first.end() - rank_, first.end());
    std::vector<hsize_t> const sizes(count.end() - rank_, count.end());
    Handle const stored(H5Dget_space(dataset_.id()), "read a dataset's shape");
    check(H5Sselect_hyperslab(stored.id(), H5S_SELECT_SET, start.data(), nullptr, sizes.data(),
                              nullptr),
          "select frames");
    Handle const memory = hdf5::dataspace({sizes.begin(), sizes.end()});
    Handle const type = hdf5::datatype(dtype);
    check(H5Dread(dataset_.id(), type.id(), memory.id(), stored.id(), H5P_DEFAULT, to),
          "read " + path_);
  }

  Handle dataset_;
  std::string path_;
  StoredType type_;
  int rank_ = 3;
  int frame_axis_ = 0;
  StackInfo info_;
  std::vector<bool> written_;
  std::optional<hdf5::Chunks> chunks_;
};

}  // namespace

std::shared_ptr<FrameStack const> make_hdf5_stack(Handle dataset, StackOrder order) {
  return std::make_shared<Hdf5Stack>(std::move(dataset), order);
}

}  // namespace halfturn
