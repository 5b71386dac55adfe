#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>

#include "pipeline/batch/file_plan.h"
#include "pipeline/batch/stage_time.h"
#include "pipeline/calibrate/axis/sweep.h"
#include "pipeline/compute/backend.h"
#include "pipeline/core/levels.h"
#include "pipeline/io/scans/scan_reader.h"
#include "pipeline/io/volume_writer.h"
#include "pipeline/settings/settings.h"

namespace halfturn {

struct SupportMask;
class Workbench;

/// One of `count` about equal runs of a volume's slices.
struct Share {
  int index = 0;
  int count = 1;
};

using OpenOutput = std::function<std::unique_ptr<VolumeWriter>()>;

/// Projections that follow each other, counted from 0 among all those of a file.
struct ProjectionRange {
  int first = 0;
  int end = 0;

  int count() const { return end - first; }
  bool operator==(ProjectionRange const&) const = default;
};

/// How voxels are stored, beyond what settings can say.
struct FileEncoding {
  std::optional<DType> levels;            ///< uint8 or uint16, in place of the `dtype` setting.
  std::optional<ValueRange> value_range;  ///< Empty: a pass before the real one chooses it.
  OutputCompression compression = OutputCompression::kNone;
};

/// What a refusal asks the user to give, where the data do not decide.
struct Remedies {
  std::string_view values = "--minus-log true for counts or transmission, or --minus-log false";
  std::string_view angles = "--angle-range, --angle-step or --angle-table";
  std::string_view axis =
      "--rotation-axis COLUMN or middle, or look for it with --reconstruction-type try";
};

struct FileJob {
  Settings settings;
  std::filesystem::path output;
  std::string source;  ///< The scan's name, to be stored with the volume.
  int start_projection = 0;
  std::optional<int> end_projection;  ///< Exclusive.
  /// Instead of a volume: one slice for each of many axes around the settings' own.
  std::optional<AxisSweep> sweep;
  bool sweeps_lamino_angle = false;  ///< Instead of the axis. The sweep is then in degrees.
  double sweep_height = 0.5;         ///< That slice: from 0, the crop's first, to 1, its last.
  double sweep_name_offset = 0;      ///< Is added to the axis in the names of its files.
  /// Turns our conventions of scale and origin into another program's. Empty: ours stay.
  std::function<ResolvedSettings(ResolvedSettings)> conventions;
  IfExists if_exists = IfExists::kReplaceOurs;
  int first_number = 0;   ///< As in `VolumeDescription`.
  Attributes attributes;  ///< To be stored beside ours.
  PlanLimits limits;
  /// Whether the user has given these settings at their defaults. If not, the data may differ.
  bool states_minus_log = false;
  bool states_scan_type = false;
  std::vector<int> left_out;  ///< Projections that hold no measurement, as rising frame indices.
  /// Is told of every guess and doubt.
  std::function<void(std::string const&)> on_note;
  /// Is given the bytes read and written so far, and in all. It is called from several threads.
  std::function<void(std::int64_t, std::int64_t)> on_progress;

  // For a solver.
  std::shared_ptr<SupportMask const> support;  ///< May be null.
  /// Is given each iteration's number, from 1, its residual, and the share of all work that is
  /// done.
  std::function<void(int, double, double)> on_iteration;

  /// For a job that several processes share: the slices to make, and what to write them to in place
  /// of `output`, which the function's second argument opens.
  Share share;
  std::function<std::unique_ptr<VolumeWriter>(VolumeDescription const&, OpenOutput const&)>
      wrap_output;
  /// Adds what the other processes have seen, where the range of integers is to be chosen.
  std::function<void(RangeFinder&)> join_ranges;

  FileEncoding encoding;
  Remedies remedies;
  /// The whole volume, in device memory. It is filled in place of the output, which gets no voxels.
  std::optional<ArrayView> device_output;

  void note(std::string const& text) const {
    if (on_note) on_note(text);
  }
};

struct FileResult {
  VolumeDescription volume;
  FilePlan plan;
  int views = 0;
  FileTimes times;
  std::vector<double> residuals;         ///< As `SolverLog` has them.
  std::optional<double> regularisation;  ///< Likewise.
  std::vector<double> trial_axes;        ///< Of a sweep: columns, or laminography angles.
  Clipped clipped;
};

/// Volumes from several ranges of one scan's projections, which share its references.
struct FileWindows {
  /// One volume, whose `views` are frames. Those that the job leaves out are not among them.
  struct Volume {
    std::size_t window = 0;
    std::span<int const> views;
    double coverage = 0;
    VolumeDescription description;
  };

  std::vector<ProjectionRange> ranges;
  /// Is called for one after another, but not for one that has no view left.
  std::function<std::unique_ptr<VolumeWriter>(Volume const&)> open;
};

/// What the file itself says, for the user's choices to be laid over: its pixel size, energy and
/// distance, or all the settings of one of our recordings.
Settings settings_from(ScanInfo const& scan);

/// Reconstructs from every view with the same steps as the live path, within the backend's free
/// memory. Reading, upload, compute, download and writing overlap. Throws `kCancelled` once `stop`
/// is requested; after any failure there is no output.
FileResult reconstruct_file(Backend& backend, ScanReader const& scan, FileJob const& job,
                            std::stop_token const& stop = {});

/// The same on several devices, each of which makes a share of the slices.
FileResult reconstruct_file(std::span<Backend* const> backends, ScanReader const& scan,
                            FileJob const& job, std::stop_token const& stop = {});

/// The same for a job that has been prepared, with what the bench keeps from the last one.
FileResult reconstruct_prepared(Workbench& bench, ScanReader const& scan, FileJob const& job,
                                std::stop_token const& stop);

/// What that will make. It allocates nothing, and throws where the job does not fit.
VolumeDescription describe_prepared(Workbench& bench, ScanReader const& scan, FileJob const& job);

/// A volume for each window of a job that has been prepared, with one plan and one set of buffers.
/// The result describes the first.
FileResult reconstruct_windows(std::span<Backend* const> backends, ScanReader const& scan,
                               FileJob const& job, FileWindows const& windows,
                               std::stop_token const& stop);

}  // namespace halfturn
