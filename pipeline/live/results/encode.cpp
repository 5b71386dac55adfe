#include "pipeline/live/results/encode.h"

#include <cmath>
#include <vector>

#include "pipeline/compute/array.h"
#include "pipeline/compute/kernels/quantising.h"
#include "pipeline/core/error.h"
#include "pipeline/core/levels.h"
#include "pipeline/stream/frame/host_pixels.h"

namespace halfturn {

void validate(Encoding const& encoding) {
  if (encoding.dtype == DType::kUint16 || encoding.dtype == DType::kUint32) {
    fail(ErrorCode::kInvalidArgument, "dtype must be float32, float16 or uint8, not {}",
         name_of(*encoding.dtype));
  }
  if (!encoding.range) return;
  if (encoding.dtype != DType::kUint8) {
    fail(ErrorCode::kInvalidArgument, "a range applies only to the dtype uint8");
  }
  auto const [low, high] = *encoding.range;
  if (!std::isfinite(low) || !std::isfinite(high) || low >= high) {
    fail(ErrorCode::kInvalidArgument, "range must run upwards, not from {} to {}", low, high);
  }
}

Image encode(Image image, Encoding const& encoding, DType default_dtype) {
  DType const dtype = encoding.dtype.value_or(default_dtype);
  if (dtype == image.dtype && (encoding.dtype != DType::kUint8 || image.range)) return image;

  std::size_t const count = static_cast<std::size_t>(image.rows) * image.columns;
  std::span values(reinterpret_cast<float const*>(image.pixels.get()), count);
  std::vector<float> widened;
  if (image.dtype != DType::kFloat32) {
    widened.resize(count);
    add_values(widened, image.pixels.get(), image.dtype);
    values = widened;
  }
  auto pixels = allocate_pixels(count * size_of(dtype));
  if (dtype == DType::kUint8) {
    image.range = encoding.range ? *encoding.range : extremes_of(values).value_or(ValueRange{});
    store_levels(values, dtype, *image.range, pixels.get());
  } else {
    store_values(values, dtype, pixels.get());
  }
  image.dtype = dtype;
  image.pixels = std::move(pixels);
  return image;
}

void encode_on_device(Backend& backend, Queue& queue, PinnedPool& pinned, float const* values,
                      Encoding const& encoding, Image& image) {
  auto const download = [&](auto const& array) {
    std::shared_ptr<std::byte> host = pinned.take(array.bytes());
    DrainOnExit const drain(queue);
    queue.copy(host.get(), array.data(), array.bytes());
    queue.finish();
    return host;
  };
  Extent3 const shape{1, image.rows, image.columns};
  image.dtype = encoding.dtype.value();
  if (image.dtype == DType::kFloat16) {
    Array<Half> const halves(backend, queue, shape.count());
    queue.map(shape, StoreHalves{values, halves.data(), shape});
    image.pixels = download(halves);
    return;
  }
  image.range = encoding.range;
  if (!image.range) {
    auto const lanes = static_cast<int>(ceil_div<std::int64_t>(shape.count(), 64));
    Array<float> const extremes(backend, queue, 2 * lanes);
    queue.map({1, 1, lanes}, FoldExtremes{values, shape.count(), extremes.data(), lanes});
    auto const found = download(extremes);
    image.range = extremes_of({reinterpret_cast<float const*>(found.get()), extremes.size()})
                      .value_or(ValueRange{});
  }
  Array<std::uint8_t> const levels(backend, queue, shape.count());
  queue.map(shape, Quantise<std::uint8_t>::of(values, levels.data(), shape, *image.range));
  image.pixels = download(levels);
}

}  // namespace halfturn
