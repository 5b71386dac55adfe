#pragma once

#include "pipeline/io/hdf5/hdf5.h"

namespace halfturn::hdf5 {

/// A new access property list. A file that is created with it is safe from a kill during a flush,
/// as far as its datasets only grow. HDF5 writes a file's structure in the order of its addresses.
/// With this, nothing is written before what it refers to. SWMR does as much, but leaves a file
/// that ordinary readers refuse. The file itself is an ordinary one. The list also keeps changes to
/// the file's structure in memory until a flush, and takes no lock on the file.
Handle ordered_access();

/// While this lives, such a file's raw data that HDF5 would write from `from` is only given its
/// place. The caller must put it there before the next flush, and may do so without the `Lock`.
struct SkippedWrite {
  explicit SkippedWrite(void const* data);
  SkippedWrite(SkippedWrite const&) = delete;
  SkippedWrite& operator=(SkippedWrite const&) = delete;
  ~SkippedWrite();

  void const* from;
  std::optional<std::uint64_t> offset;  ///< Its place in the file. Empty where nothing was skipped.
};

}  // namespace halfturn::hdf5
