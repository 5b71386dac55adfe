#pragma once

#include <functional>
#include <span>
#include <vector>

#include "pipeline/batch/band_reader.h"
#include "pipeline/batch/file_flats.h"
#include "pipeline/batch/file_recon.h"
#include "pipeline/calibrate/references/calibration.h"

namespace halfturn {

/// Turns a stored scan's darks and flats into calibrations, band by band.
class FileCalibration {
 public:
  /// `band` is the filter of any band, and `first_rows` has each one's first raw row. The scan and
  /// the job must outlive this.
  FileCalibration(ScanReader const& scan, FileJob const& job, FilterSpec const& band,
                  std::vector<int> first_rows);

  /// How many are used.
  std::int64_t darks() const { return std::ssize(darks_); }
  std::int64_t flats() const { return std::ssize(flats_); }

  /// What `calibrate` takes from its reader.
  std::vector<BandRequest> requests() const;

  /// Those of each band in turn, one for each series of flats. Where there are no flats, the open
  /// beam is guessed from the frame `projection`. `poll` stops the work by throwing.
  std::vector<Calibration> calibrate(Backend& backend, BandReader& reader, Queue& queue,
                                     int projection, std::function<void()> const& poll) const;

  FlatBlend flats_of(int projection, int band, std::span<Calibration const> calibrations) const;

 private:
  void add_guessed_flat(Backend& backend, Queue& queue, int projection, ReferenceMean& flats) const;

  ScanReader const& scan_;
  FileJob const& job_;
  FrameFormat raw_;
  bool marker_pixels_;
  std::vector<int> first_rows_;
  std::vector<int> darks_;
  std::vector<int> flats_;
  FileFlats flat_series_;
  bool used_;
};

}  // namespace halfturn
