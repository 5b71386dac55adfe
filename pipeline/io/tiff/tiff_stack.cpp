#include "pipeline/io/tiff/tiff_stack.h"

#include <algorithm>
#include <cstring>

#include "pipeline/core/error.h"

namespace halfturn {
namespace {

/// Widens `format`, which began as that of `first`, to hold `page` too.
void include_page(TiffPage const& first, TiffPage const& page, FrameFormat& format) {
  if (page.format.rows != format.rows || page.format.columns != format.columns) {
    fail(ErrorCode::kInvalidArgument, "{} has {} x {} pixels, but {} has {} x {}",
         page.path->string(), page.format.rows, page.format.columns, first.path->string(),
         format.rows, format.columns);
  }
  if (page.format.dtype != format.dtype) format.dtype = DType::kFloat32;
}

}  // namespace

Stack make_tiff_stack(std::vector<std::optional<TiffPage>> pages) {
  StackInfo info{
      .frames = static_cast<int>(pages.size()), .format = pages.front()->format, .is_int16 = true};
  std::vector<bool> written;
  for (std::optional<TiffPage> const& page : pages) {
    written.push_back(page.has_value());
    if (!page) continue;
    include_page(*pages.front(), *page, info.format);
    info.is_int16 = info.is_int16 && page->is_int16;
    info.block_rows = std::clamp(page->block_rows, info.block_rows, info.format.rows);
  }
  auto read = [info, frames = std::move(pages)](StackRange const& range, DType dtype,
                                                std::byte* pixels) {
    std::size_t const bytes = FrameFormat{range.rows, info.format.columns, dtype}.bytes();
    for (int i = 0; i < range.frames; ++i) {
      frames[range.first_frame + i]->read(range.first_row, range.rows, dtype, pixels + i * bytes);
    }
  };
  return make_stack(info, std::move(read), std::move(written));
}

Stack make_sinogram_stack(std::vector<std::optional<TiffPage>> const& pages) {
  std::vector<TiffPage> rows;
  for (std::optional<TiffPage> const& page : pages) {
    if (!page) {
      fail(ErrorCode::kInvalidArgument,
           "the sinogram after {} is missing, so later slices would be misplaced: name those "
           "before it or those after it with a pattern",
           rows.back().path->string());
    }
    rows.push_back(*page);
  }
  FrameFormat format = rows.front().format;
  StackInfo info{.frames = format.rows, .is_int16 = std::ranges::all_of(rows, &TiffPage::is_int16)};
  for (TiffPage const& page : rows) {
    include_page(rows.front(), page, format);
    info.block_frames = std::clamp(page.block_rows, info.block_frames, format.rows);
  }
  if (std::ssize(rows) > kMaxStoredEdge) {
    fail(ErrorCode::kInvalidArgument, "there are more than {} sinograms", kMaxStoredEdge);
  }
  info.format = {static_cast<int>(rows.size()), format.columns, format.dtype};
  return make_stack(info, [format, rows](StackRange const& range, DType dtype, std::byte* pixels) {
    std::size_t const bytes = format.columns * size_of(dtype);
    std::vector<std::byte> lines(range.frames * bytes);
    for (int row = 0; row < range.rows; ++row) {
      rows[range.first_row + row].read(range.first_frame, range.frames, dtype, lines.data());
      for (std::int64_t frame = 0; frame < range.frames; ++frame) {
        std::memcpy(pixels + (frame * range.rows + row) * bytes, &lines[frame * bytes], bytes);
      }
    }
  });
}

}  // namespace halfturn
