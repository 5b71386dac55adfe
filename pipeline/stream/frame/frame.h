#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "pipeline/core/array_view.h"

namespace halfturn {

enum class FrameType { kProjection, kFlat, kDark };

/// As messages and a stream's `frame_type` have them, indexed by type.
inline constexpr std::array<std::string_view, 3> kFrameTypeNames{"projection", "flat", "dark"};

constexpr std::string_view name_of(FrameType type) {
  return kFrameTypeNames.at(static_cast<std::size_t>(type));
}

inline std::string plural_name(FrameType type) { return std::string(name_of(type)) + "s"; }

/// Pixels are row-major, without padding, and uint8, uint16, uint32 or float32.
struct FrameFormat {
  int rows = 0;
  int columns = 0;
  DType dtype = DType::kUint16;

  std::size_t row_bytes() const { return static_cast<std::size_t>(columns) * size_of(dtype); }
  std::size_t bytes() const { return static_cast<std::size_t>(rows) * row_bytes(); }

  /// The frame of this format that begins at `pixels`.
  template <class Pixel>
  ConstArrayView frame_in(Pixel const* pixels) const {
    return {reinterpret_cast<std::byte const*>(pixels), dtype, {1, rows, columns}};
  }

  bool operator==(FrameFormat const&) const = default;
};

/// One view's pose as the stream states it, in ASTRA's order: the source (or the rays' direction),
/// the detector's centre, the step to the next column and the step to the next row.
struct ViewVectors {
  std::array<double, 12> numbers{};  ///< Finite.
  std::optional<bool> parallel;      ///< Whether the first three are a direction, where it is said.

  bool operator==(ViewVectors const&) const = default;
};

/// What a detector says about one frame.
struct FrameHeader {
  FrameFormat format;
  std::uint64_t number = 0;
  std::optional<FrameType> type;    ///< Absent where the stream has no labels.
  std::optional<double> angle_deg;  ///< Finite.
  std::optional<std::int64_t> scan;
  std::optional<ViewVectors> vectors;
  std::optional<double> height;  ///< Finite. Its row `v` sees slice `v + height`.

  /// Whether it is labelled as a dark or a flat.
  bool is_reference() const { return type && type != FrameType::kProjection; }
};

/// Raw detector output on the host. Holding `pixels` keeps its buffer from being reused.
struct Frame {
  FrameHeader header;
  std::shared_ptr<std::byte const> pixels;
};

/// Evenly spaced angles that a sender plans, and does not measure.
struct PlannedAngles {
  double start_deg = 0;
  double step_deg = 0;
};

/// Announces a scan. It is not a frame, and a stream need not send one.
struct ScanStart {
  std::optional<std::int64_t> scan;
  std::optional<std::uint64_t> projections;  ///< How many are planned.
  std::optional<std::uint64_t> first_frame;  ///< The number that the next frame will have.
  std::optional<PlannedAngles> angles;
  /// What the sender says of its instrument, as names of settings and their values in text.
  std::vector<std::pair<std::string, std::string>> settings;
};

/// Announces the end of a scan. It is not a frame, and a stream need not send one.
struct ScanEnd {
  std::optional<std::int64_t> scan;
  std::optional<std::uint64_t> last_frame;  ///< The last projection's number: reveals a lost tail.
};

}  // namespace halfturn
