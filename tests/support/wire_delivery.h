#pragma once

#include <algorithm>
#include <vector>

#include "pipeline/stream/wire/codec.h"

namespace halfturn {

/// Hands an item to a sink as if it had crossed a socket.
inline void deliver(FeedItem const& item, FrameSink& sink) {
  for (OwnedMessage const& owned : make_encoder("array-1.0")->encode(item)) {
    std::vector<Part> parts(owned.size());
    std::ranges::transform(owned, parts.begin(), &OwnedPart::bytes);
    deliver(make_decoder("array-1.0")->decode(parts), sink);
  }
}

}  // namespace halfturn
