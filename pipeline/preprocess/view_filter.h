#pragma once

#include <cstdint>
#include <span>

#include "pipeline/backend/backend.h"
#include "pipeline/frame/frame.h"
#include "pipeline/geometry/parallel_beam.h"
#include "pipeline/kernels/view_layout.h"
#include "pipeline/preprocess/calibration.h"
#include "pipeline/preprocess/ramp_filter.h"

namespace halfturn {

/// Transmission is clamped to between this and its reciprocal before the logarithm.
inline constexpr float kMinTransmission = 1e-6f;

/// Everything but the calibration that decides what a filtered view holds. The rotation axis is not
/// part of it: a new axis needs no filtering.
struct FilterSpec {
  FrameFormat raw;        ///< The frames as they lie on the device: whole, or a band of rows.
  int raw_first_row = 0;  ///< The detector row at which that band begins.
  Sampling sampling;      ///< In detector coordinates, and within `raw`.
  FbpFilter filter = FbpFilter::kShepp;
  DType precision = DType::kFloat32;
  bool marker_pixels = true;  ///< As for `ReferenceMean`.

  ViewLayout layout() const { return {sampling.rows, sampling.columns, precision}; }

  bool operator==(FilterSpec const&) const = default;
};

/// One frame to filter, and where its view goes. Both are device memory.
struct FilterItem {
  void const* raw = nullptr;
  void* view = nullptr;  ///< `layout().bytes()` long.
};

/// Turns raw frames into filtered views: crop, flat-field correction, bad pixels, binning, minus
/// log and the padded ramp filter. It owns scratch memory, so it serves one queue, and must outlive
/// the work that it has queued.
class ViewFilter {
 public:
  /// Waits for `queue`, having planned its FFTs there, so that `apply` allocates nothing.
  ViewFilter(Backend& backend, Queue& queue, FilterSpec const& spec);

  /// What the constructor takes from the device's budget, FFT work areas included.
  static std::size_t device_bytes(Backend const& backend, FilterSpec const& spec);

  FilterSpec const& spec() const { return spec_; }

  /// Enqueues any number of frames. `calibration` has the shape of `spec().raw`.
  void apply(Calibration const& calibration, std::span<FilterItem const> items);

  /// How many pixels have had their transmission clamped so far: a `std::uint64_t` in device
  /// memory, to be copied on the filter's queue.
  void const* clamped_pixels() const { return clamped_.data(); }

 private:
  // The steps of one pass, over `shape`: frames, rows from `first_group` on, and columns.
  void normalise(Calibration const& calibration, std::span<FilterItem const> items, int first_group,
                 Extent3 shape);
  void filter_rows(Extent3 shape);
  template <class Stored>
  void store(std::span<FilterItem const> items, int first_group, Extent3 shape);

  Queue& queue_;
  FilterSpec spec_;
  int length_ = 0;       ///< Of a padded line.
  int pass_groups_ = 0;  ///< Row groups of each frame that the scratch memory holds.
  int pass_frames_ = 0;
  Buffer attenuation_;
  Buffer lines_;
  Buffer response_;
  Buffer clamped_;
};

}  // namespace halfturn
