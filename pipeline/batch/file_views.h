#pragma once

#include <span>
#include <vector>

#include "pipeline/calibrate/judge/scan_sample.h"
#include "pipeline/calibrate/references/frame_look.h"
#include "pipeline/compute/backend.h"
#include "pipeline/io/scans/scan_reader.h"
#include "pipeline/settings/settings.h"

namespace halfturn {

/// The look of each of `frames`, which rise and are of one type, from a few rows of the crop.
std::vector<FrameLook> look_at_frames(ScanReader const& scan, std::span<int const> frames,
                                      Sampling const& crop);

/// Some of a stored scan's projections, as the judge reads them.
class FileViews final : public ViewSource {
 public:
  /// View `i` is frame `projections[i]`. All arguments must outlive it.
  FileViews(Backend& backend, ScanReader const& scan, std::span<int const> projections,
            Settings const& settings)
      : backend_(backend), scan_(scan), projections_(projections), settings_(settings) {}

  std::vector<PixelCalibration> calibration(std::span<RowBand const> bands) override;
  void read(std::span<std::size_t const> views, std::span<RowBand const> bands,
            Take const& take) override;

 private:
  /// Returns how many of the pixels are bad.
  std::int64_t append_calibration(std::span<RowBand const> bands,
                                  std::vector<PixelCalibration>& pixels);

  Backend& backend_;
  ScanReader const& scan_;
  std::span<int const> projections_;
  Settings const& settings_;
};

}  // namespace halfturn
