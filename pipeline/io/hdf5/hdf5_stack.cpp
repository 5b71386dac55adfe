#include "pipeline/io/hdf5/hdf5_stack.h"

#include <fmt/format.h>
#include <hdf5.h>

#include <algorithm>
#include <cstring>
#include <functional>

#include "pipeline/core/byte_order.h"
#include "pipeline/core/error.h"
#include "pipeline/io/hdf5/hdf5_checks.h"
#include "pipeline/io/hdf5/hdf5_chunks.h"

namespace halfturn {
namespace {

using hdf5::check;
using hdf5::Handle;

struct StoredType {
  DType dtype = DType::kFloat32;
  bool native = false;  ///< The stored bytes are `dtype`'s, in one order or the other.
  bool swapped = false;
  bool is_int16 = false;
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
  return {.is_int16 = H5Tget_class(type.id()) == H5T_INTEGER && H5Tget_size(type.id()) == 2 &&
                      H5Tget_sign(type.id()) == H5T_SGN_2};
}

class Hdf5Stack {
 public:
  Hdf5Stack(Handle dataset, std::string axes, int time_index)
      : dataset_(std::move(dataset)),
        path_(hdf5::path_of(dataset_.id())),
        type_(stored_type(dataset_.id())),
        axes_(std::move(axes)),
        time_index_(time_index) {
    std::vector<std::uint64_t> const shape = hdf5::shape_of(dataset_.id());
    auto const refuse = [&](std::string_view why) {
      fail(ErrorCode::kInvalidArgument, "{} has the shape ({}), but {}", path_,
           fmt::join(shape, ", "), why);
    };
    if (axes_.empty()) axes_ = shape.size() == 2 ? "yx" : "ayx";
    if (axes_.size() != shape.size()) {
      refuse(fmt::format("{} axes are expected: name its own with --axes, such as time:theta:y:x",
                         axes_.size()));
    }
    auto const size_along = [&](char axis) {
      return axes_.find(axis) == std::string::npos ? 1 : shape[axes_.find(axis)];
    };
    std::uint64_t const frames = size_along('a');
    std::uint64_t const rows = size_along('y');
    std::uint64_t const columns = size_along('x');
    if (frames > kMaxFrames || std::min({frames, rows, columns}) < 1 ||
        std::max(rows, columns) > kMaxStoredEdge) {
      refuse(fmt::format("the limits are {} frames of 1 to {} pixels a side", kMaxFrames,
                         kMaxStoredEdge));
    }
    if (static_cast<std::uint64_t>(time_index) >= size_along('t')) {
      refuse(
          fmt::format("--time-index {} needs more than its {} times", time_index, size_along('t')));
    }
    info_.frames = static_cast<int>(frames);
    info_.format = {static_cast<int>(rows), static_cast<int>(columns), type_.dtype};
    info_.times = static_cast<int>(std::min<std::uint64_t>(size_along('t'), kMaxFrames));
    info_.is_int16 = type_.is_int16;
    bool const compressed = hdf5::require_readable(dataset_.id());
    written_ = hdf5::stored_along(dataset_.id(), axes_.find('a'), frames);
    if (axes_ == "ayx" || axes_ == "yax") {
      study_chunks(compressed);
    } else if (compressed) {
      info_.block_rows = info_.format.rows;
    }
  }

  StackInfo const& info() const { return info_; }
  std::vector<bool> const& written() const { return written_; }

  void read(StackRange const& range, DType dtype, std::byte* pixels) const {
    if (!chunks_ || !chunks_->direct() || !type_.native || dtype != type_.dtype) {
      read_with_library(range, dtype, pixels);
      return;
    }
    hdf5::Triple first{range.first_frame, range.first_row, 0};
    hdf5::Triple count{range.frames, range.rows, info_.format.columns};
    std::array<std::int64_t, 2> strides{count[1] * count[2], count[2]};
    if (axes_ == "yax") {
      std::swap(first[0], first[1]);
      std::swap(count[0], count[1]);
      std::swap(strides[0], strides[1]);
    }
    chunks_->read(first, count, strides, pixels);
    if (type_.swapped) copy_swapped(pixels, count[0] * count[1] * count[2], size_of(dtype), pixels);
  }

 private:
  void study_chunks(bool compressed) {
    std::size_t const frame_axis = axes_.find('a');
    hdf5::Chunks const& chunks = chunks_.emplace(dataset_.id());
    std::int64_t const frames = std::min<std::int64_t>(chunks.shape()[frame_axis], info_.frames);
    if (compressed) {
      info_.block_rows = static_cast<int>(
          std::min<std::int64_t>(chunks.shape()[1 - frame_axis], info_.format.rows));
      // A virtual dataset has no chunks of its own. Its sources most often have one for each frame.
      if (!hdf5::filters_of(dataset_.id()).empty()) info_.block_frames = static_cast<int>(frames);
    }
    for (hdf5::Triple const& origin : chunks.unwritten()) {
      std::fill_n(written_.begin() + origin[frame_axis],
                  std::min(frames, info_.frames - origin[frame_axis]), false);
    }
  }

  void read_with_library(StackRange const& range, DType dtype, std::byte* to) const {
    constexpr std::string_view kOurOrder = "ayxt";
    std::array const first{range.first_frame, range.first_row, 0, time_index_};
    std::array const count{range.frames, range.rows, info_.format.columns, 1};
    hdf5::Hyperslab part{std::vector<std::uint64_t>(axes_.size()),
                         std::vector<std::uint64_t>(axes_.size())};
    std::array<std::size_t, 4> strides{};  // Of the block as it is stored, in bytes.
    std::size_t const size = size_of(dtype);
    std::size_t bytes = size;
    for (std::size_t i = axes_.size(); i-- > 0;) {
      std::size_t const ours = kOurOrder.find(axes_[i]);
      part.first[i] = first.at(ours);
      part.shape[i] = count.at(ours);
      strides.at(ours) = std::exchange(bytes, bytes * part.shape[i]);
    }
    std::string order = axes_;
    std::erase(order, 't');
    if (order == "ayx" || order == "ax" || order == "yx") {
      read_block(part, dtype, to);
      return;
    }
    std::vector<std::byte> block(bytes);
    read_block(part, dtype, block.data());
    int const run = strides[2] == size ? count[2] : 1;
    for (int frame = 0; frame < count[0]; ++frame) {
      for (int row = 0; row < count[1]; ++row) {
        for (int column = 0; column < count[2]; column += run, to += run * size) {
          std::memcpy(to, &block[frame * strides[0] + row * strides[1] + column * strides[2]],
                      run * size);
        }
      }
    }
  }

  void read_block(hdf5::Hyperslab const& part, DType dtype, std::byte* to) const {
    hdf5::Lock const lock;
    hdf5::read_block(dataset_.id(), hdf5::datatype(dtype).id(), part, to, "read " + path_);
  }

  Handle dataset_;
  std::string path_;
  StoredType type_;
  std::string axes_;
  int time_index_;
  StackInfo info_;
  std::vector<bool> written_;
  std::optional<hdf5::Chunks> chunks_;
};

}  // namespace

Stack make_hdf5_stack(Handle dataset, std::string axes, int time_index) {
  auto const stack = std::make_shared<Hdf5Stack>(std::move(dataset), std::move(axes), time_index);
  return make_stack(stack->info(), std::bind_front(&Hdf5Stack::read, stack), stack->written());
}

}  // namespace halfturn
