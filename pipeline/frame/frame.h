#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "pipeline/core/dtype.h"

namespace halfturn {

enum class FrameType { kProjection, kFlat, kDark };

/// Pixels are row-major, without padding, and uint8, uint16, uint32 or float32.
struct FrameFormat {
  int rows = 0;
  int columns = 0;
  DType dtype = DType::kUint16;

  std::size_t row_bytes() const { return static_cast<std::size_t>(columns) * size_of(dtype); }
  std::size_t bytes() const { return static_cast<std::size_t>(rows) * row_bytes(); }

  bool operator==(FrameFormat const&) const = default;
};

/// What a detector says about one frame.
struct FrameHeader {
  FrameFormat format;
  std::uint64_t number = 0;
  std::optional<FrameType> type;    ///< Absent where the stream has no labels.
  std::optional<double> angle_deg;  ///< Finite.
  std::optional<std::int64_t> scan;
};

/// Raw detector output on the host. Holding `pixels` keeps its buffer from being reused.
struct Frame {
  FrameHeader header;
  std::shared_ptr<std::byte const> pixels;
};

/// Announces a scan. It is not a frame, and a stream need not send one.
struct ScanStart {
  std::optional<std::int64_t> scan;
  std::optional<std::uint64_t> projections;  ///< How many are planned.
};

/// Announces the end of a scan. It is not a frame, and a stream need not send one.
struct ScanEnd {
  std::optional<std::int64_t> scan;
  std::optional<std::uint64_t> last_frame;  ///< The last projection's number: reveals a lost tail.
};

}  // namespace halfturn
