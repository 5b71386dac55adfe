#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "pipeline/frame/frame.h"

namespace halfturn {

struct StoredFrame {
  FrameType type = FrameType::kProjection;
  double angle_deg = 0;  ///< Finite. It has a meaning only for projections.
};

struct ScanInfo {
  std::string layout;  ///< "Data Exchange" or "NXtomo".
  /// Of the projections. Stored types that a frame cannot have, such as float64, become float32.
  FrameFormat format;
  DType reference_dtype = DType::kUint16;  ///< Holds the darks and flats without loss.
  /// In the order taken, where the file tells. Invalid and alignment frames are left out.
  std::vector<StoredFrame> frames;
  std::optional<double> pixel_size_um;  ///< At the sample.
  std::optional<double> energy_kev;
  std::optional<double> propagation_distance_mm;
  /// Reading any row of a projection costs as much as reading the whole block of this many rows
  /// that it lies in: 1, unless the file is compressed.
  int block_rows = 1;
  int block_frames = 1;  ///< Likewise for neighbouring projections.
  /// The settings that one of our recordings was taken with, as keys and text.
  std::vector<std::pair<std::string, std::string>> settings;
  /// Every guess and oddity, as sentences to show to the user.
  std::vector<std::string> notes;

  /// Indices into `frames`.
  std::vector<int> frames_of(FrameType type) const;
};

/// A stored scan. Any number of threads may read at once.
class ScanReader {
 public:
  virtual ~ScanReader() = default;

  virtual ScanInfo const& info() const = 0;

  /// Reads the same rows of each of `frames` into `pixels`, `[frame][row][column]`, as `dtype`.
  /// Neighbouring frames are best read in one call. Throws `kIo`, naming the file and the cause.
  virtual void read(std::span<int const> frames, int first_row, int rows, DType dtype,
                    std::byte* pixels) const = 0;
};

struct ScanOptions {
  /// Replaces the file's angles: projection `i` is at `i` times this.
  std::optional<double> angle_step_deg;
};

/// Tells the layout from the content. Throws `kNotFound`, `kIo` or `kInvalidArgument`, naming the
/// cause. A scan that opens has at least one projection, and all its linked files and filters.
std::unique_ptr<ScanReader> open_scan(std::filesystem::path const& path,
                                      ScanOptions const& options = {});

}  // namespace halfturn
