#pragma once

#include <cstdint>
#include <optional>

#include "pipeline/core/dtype.h"
#include "pipeline/kernels/interpolation.h"
#include "pipeline/preprocess/ramp_filter.h"
#include "pipeline/recon/volume.h"
#include "pipeline/window/window_mode.h"

namespace halfturn {

inline constexpr int kMaxBinning = 4;

/// Everything that a user can set. Each member has one row in table.cpp, which gives its name,
/// unit, limits and meaning. An empty optional is worked out from the data.
struct Settings {
  std::optional<double> rotation_axis;
  int binning = 0;
  int start_row = 0;
  int end_row = -1;
  int start_column = 0;
  int end_column = -1;
  FbpFilter fbp_filter = FbpFilter::kShepp;
  double pixel_size_um = 0;  ///< 0: not known.
  DType dtype = DType::kFloat32;
  std::optional<DType> precision;
  Method reconstruction_algorithm = Method::kAuto;
  Interpolation interpolation = Interpolation::kLinear;
  bool circle_mask = true;
  std::optional<int> slice_size;
  bool marker_pixels = true;
  std::optional<double> angle_step_deg;
  WindowMode window_mode = WindowMode::kContinuous;
  std::optional<double> window_span_deg;
  std::optional<int> window_views;

  bool operator==(Settings const&) const = default;
};

/// Settings that were validated whole. Shared, and never changed.
struct Revision {
  std::uint64_t number = 1;  ///< Counts from 1, and goes up with each change.
  Settings settings;
};

}  // namespace halfturn
