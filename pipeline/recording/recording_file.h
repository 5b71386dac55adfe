#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "pipeline/core/clock.h"
#include "pipeline/io/hdf5/hdf5.h"
#include "pipeline/recording/band_writers.h"
#include "pipeline/recording/pixel_writers.h"
#include "pipeline/stream/frame/frame.h"

namespace halfturn {

/// A Data Exchange file that grows frame by frame; docs/conventions.md gives its layout. Between
/// flushes only pixels are written, beyond what the file's structure refers to, and a flush
/// orders its writes, so a process that is killed leaves all that was flushed. Failures throw
/// `kIo`. One thread uses it.
class RecordingFile {
 public:
  /// Never replaces a file.
  RecordingFile(std::filesystem::path path, std::int64_t scan, std::size_t frame_bytes = 0);

  /// Each throws before it writes where the disk is nearly full, which leaves room to `close`.
  /// `angle_implied`: its angle is its number times the angle step. `bands` are as `AcceptedFrame`
  /// has them.
  void add_projection(Frame const& frame, WallTime time, bool angle_implied = false,
                      std::span<cluster::Twin const> bands = {});
  /// To `/exchange/NAME`. All of one name have one format.
  void add_reference(std::string const& name, Frame const& frame) { add_frame(name, frame); }

  /// Says that the live picture has used these references from the next projection on.
  void mark_in_use(std::string const& name);
  void rename_references(std::string const& name, std::string const& new_name);

  /// Gives every projection whose angle is implied, so far and later, its angle by this step.
  void set_angle_step(double step_deg);

  /// Replaces the attributes of the group `/process/halfturn/NAME`.
  void describe(std::string const& name, Attributes const& attributes);
  void add_text(std::string const& name, std::string const& text);

  void flush();

  /// Where the file is now. Throws where it has been deleted or cut short.
  std::filesystem::path const& locate();

  std::int64_t projections() const { return static_cast<std::int64_t>(projections_); }
  std::uint64_t bytes() const { return bytes_; }  ///< Of all pixels.

  /// `complete`: nothing that should be in it is lacking because of a failure.
  void close(bool complete);

 private:
  /// A dataset that grows along its first dimension.
  struct Growing {
    hdf5::Handle dataset;
    std::vector<std::uint64_t> shape;
  };

  Growing& growing(std::string const& name, hdf5::Id type, std::vector<std::uint64_t> chunk);
  void add_frame(std::string const& name, Frame const& frame,
                 std::span<cluster::Twin const> bands = {});
  template <class T>
  void write_column(std::string const& name, hdf5::Id type, char const* units,
                    std::vector<T>& values);
  void finish_pixels();
  void write_columns();
  void write_structure();
  void forget_structure();

  std::filesystem::path path_;
  std::string writing_;  ///< What messages say could not be done.
  hdf5::Handle file_;
  std::map<std::string, Growing> datasets_;
  int descriptor_ = -1;  ///< HDF5's own.
  std::uint64_t flushed_size_ = 0;
  std::optional<PixelWriters> writers_;  ///< For projections that are large enough to need them.
  std::optional<BandWriters> other_ranks_;
  std::uint64_t projections_ = 0;
  std::uint64_t bytes_ = 0;
  std::uint64_t cached_from_ = 0;  ///< The index of chunks is in memory from this projection on.
  std::int64_t series_in_use_ = 0;
  std::optional<double> step_deg_;
  /// The first and the end of each run of projections whose angles are implied.
  std::vector<std::pair<std::uint64_t, std::uint64_t>> implied_;
  // For the projections since the last flush.
  std::vector<double> angles_deg_;
  std::vector<std::uint64_t> numbers_;
  std::vector<double> times_s_;
  /// Empty until a projection has one. Those that have none then get a NaN.
  std::vector<double> heights_;
  bool has_heights_ = false;
};

}  // namespace halfturn
