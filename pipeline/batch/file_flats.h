#pragma once

#include <vector>

#include "pipeline/calibrate/references/flat_series.h"
#include "pipeline/io/scans/scan_reader.h"

namespace halfturn {

/// The runs of frames of one type that no projection divides.
std::vector<std::vector<int>> series_of(ScanInfo const& scan, FrameType type);

/// A stored scan's flats, in the series that are each averaged. There is at least one, which may be
/// empty. Frames are indices into the scan's frames.
struct FileFlats {
  std::vector<std::vector<int>> series;
  std::vector<FlatPlace> places;
  bool by_number = false;  ///< Places are a recording's frame numbers, as they were for the daemon.

  /// Where a projection lies among `places`.
  std::uint64_t place_of(ScanInfo const& scan, int frame) const {
    return by_number ? scan.frames[frame].number.value_or(0) : frame;
  }
};

/// All in one, unless they are to be interpolated. That throws `kInvalidArgument` where there are
/// no two series.
FileFlats file_flats(ScanInfo const& scan, bool interpolated);

}  // namespace halfturn
