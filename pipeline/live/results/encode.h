#pragma once

#include "pipeline/compute/host_values.h"
#include "pipeline/live/pinned_pool.h"
#include "pipeline/live/results/slice.h"

namespace halfturn {

/// Throws `kInvalidArgument`.
void validate(Encoding const& encoding);

/// `image` as `encoding` asks, or in `default_dtype`. Shares the pixels where nothing changes.
Image encode(Image image, Encoding const& encoding, DType default_dtype);

/// Gives `image` its pixels from float32 `values` on a device, as float16 or uint8. It waits for
/// the queue.
void encode_on_device(Backend& backend, Queue& queue, PinnedPool& pinned, float const* values,
                      Encoding const& encoding, Image& image);

}  // namespace halfturn
