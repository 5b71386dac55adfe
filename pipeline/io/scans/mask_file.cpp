#include "pipeline/io/scans/mask_file.h"

#include "pipeline/core/error.h"
#include "pipeline/io/hdf5/hdf5_stack.h"
#include "pipeline/io/tiff/tiff_pages.h"
#include "pipeline/io/tiff/tiff_stack.h"

namespace halfturn {
namespace {

Stack open_mask(std::string const& where) {
  std::size_t const split = where.rfind("::");
  std::string const path = where.substr(0, split);
  if (split == std::string::npos && is_tiff(path)) {
    std::vector<TiffPage> const pages = read_tiff_pages(path);
    return make_tiff_stack({pages.begin(), pages.end()});
  }
  std::string const named = split == std::string::npos ? "" : where.substr(split + 2);
  hdf5::Lock const lock;
  hdf5::Handle const file = hdf5::open_file(path);
  std::vector<std::string> places{"/entry/instrument/detector/pixel_mask",
                                  "/entry/instrument/detector/detectorSpecific/pixel_mask",
                                  "/pixel_mask", "/mask"};
  if (!named.empty()) places = {named};
  for (std::string const& place : places) {
    if (hdf5::Handle dataset = hdf5::try_open_dataset(file.id(), place)) {
      return make_hdf5_stack(std::move(dataset), "", 0);
    }
  }
  fail(ErrorCode::kInvalidArgument, "{} has no mask at {}: name its dataset as FILE::/dataset",
       path, named.empty() ? "the usual places" : named);
}

MaskImage read_all(FrameStack const& stack) {
  StackInfo const& info = stack.info;
  MaskImage mask{info.format.rows, info.format.columns, {}, info.frames};
  std::vector<float> pixels(std::size_t{1} * mask.rows * mask.columns);
  for (int image = 0; image < mask.images; ++image) {
    stack.read({image, 1, 0, mask.rows}, DType::kFloat32,
               reinterpret_cast<std::byte*>(pixels.data()));
    mask.masked.insert(mask.masked.end(), pixels.begin(), pixels.end());
  }
  return mask;
}

}  // namespace

MaskImage read_mask_file(std::string const& where) {
  auto const stack = open_mask(where);
  if (int const frames = stack->info.frames; frames != 1) {
    fail(ErrorCode::kInvalidArgument, "a mask is one image, but {} has {}", where, frames);
  }
  return read_all(*stack);
}

MaskImage read_mask_stack(std::string const& where) { return read_all(*open_mask(where)); }

}  // namespace halfturn
