#include "pipeline/io/scan_reader.h"

#include <fmt/format.h>

#include <cmath>

#include "pipeline/core/error.h"
#include "pipeline/io/layouts.h"

namespace halfturn {
namespace {

/// Runs `body`, and puts the file's name before the message of any error.
template <class Body>
auto naming_file(std::string const& path, Body const& body) {
  try {
    return body();
  } catch (Error const& error) {
    fail(error.code(), "{}: {}", path, error.what());
  }
}

/// Leaves out the frames that cannot be used, and says so. Throws where no projection remains.
void drop_unusable_frames(ScanContents& scan) {
  std::vector<StoredFrame> const frames = std::exchange(scan.info.frames, {});
  std::vector<ScanContents::Place> const places = std::exchange(scan.places, {});
  int unwritten = 0;
  int without_angle = 0;
  for (std::size_t i = 0; i < frames.size(); ++i) {
    if (!places[i].stack->written(places[i].index)) {
      ++unwritten;
    } else if (!std::isfinite(frames[i].angle_deg)) {
      ++without_angle;
    } else {
      scan.add(frames[i], places[i].stack, places[i].index);
    }
  }
  if (scan.info.frames_of(FrameType::kProjection).empty()) {
    fail(ErrorCode::kInvalidArgument,
         "it holds no projections: of its {} frames, {} are darks or flats, {} were never written "
         "and {} have no finite angle",
         frames.size(), scan.info.frames.size(), unwritten, without_angle);
  }
  std::vector<std::string>& notes = scan.info.notes;
  if (unwritten > 0) {
    notes.push_back(fmt::format("{} frames that were never written are left out", unwritten));
  }
  if (without_angle > 0) {
    notes.push_back(fmt::format("{} projections with no finite angle are left out", without_angle));
  }
}

/// Fills in what follows from the stacks, which must agree.
void describe_frames(ScanContents& scan) {
  ScanInfo& info = scan.info;
  StackInfo const& stack =
      scan.places[info.frames_of(FrameType::kProjection).front()].stack->info();
  info.format = stack.format;
  info.reference_dtype = stack.format.dtype;
  info.block_rows = stack.block_rows;
  info.block_frames = stack.block_frames;
  for (std::size_t i = 0; i < info.frames.size(); ++i) {
    FrameFormat const& format = scan.places[i].stack->info().format;
    if (format.rows != info.format.rows || format.columns != info.format.columns) {
      fail(ErrorCode::kInvalidArgument, "its {} have {} x {} pixels, but its projections {} x {}",
           info.frames[i].type == FrameType::kDark ? "darks" : "flats", format.rows, format.columns,
           info.format.rows, info.format.columns);
    }
    if (format.dtype != info.format.dtype) info.reference_dtype = DType::kFloat32;
  }
}

void read_recorded_settings(hdf5::Id file, ScanInfo& info) {
  hdf5::Handle const group = hdf5::try_open_group(file, "/process/halfturn/settings");
  if (!group) return;
  for (std::string const& key : hdf5::attribute_names(group.id())) {
    if (auto const text = hdf5::text_attribute(group.id(), key)) {
      info.settings.emplace_back(key, *text);
    }
  }
}

ScanContents read_contents(hdf5::Id file, ScanOptions const& options) {
  std::optional<ScanContents> scan = read_data_exchange(file, options);
  if (!scan) scan = read_nxtomo(file, options);
  if (!scan) {
    fail(ErrorCode::kInvalidArgument,
         "it is neither Data Exchange (it has no /exchange/data) nor NXtomo (no group has that "
         "definition); its top level holds [{}]",
         fmt::join(hdf5::members(file), ", "));
  }
  drop_unusable_frames(*scan);
  describe_frames(*scan);
  read_recorded_settings(file, scan->info);
  return std::move(*scan);
}

class StackedScan final : public ScanReader {
 public:
  StackedScan(std::string path, ScanContents scan)
      : path_(std::move(path)), scan_(std::move(scan)) {}

  ScanInfo const& info() const override { return scan_.info; }

  void read(std::span<int const> frames, int first_row, int rows, DType dtype,
            std::byte* pixels) const override {
    FrameFormat const band{rows, info().format.columns, dtype};
    if (first_row < 0 || rows < 1 || rows > info().format.rows - first_row) {
      fail(ErrorCode::kInvalidArgument, "{} has no {} rows from row {}", path_, rows, first_row);
    }
    for (std::size_t first = 0; first < frames.size();) {
      ScanContents::Place const& place = scan_.places.at(frames[first]);
      DType const stored = place.stack->info().format.dtype;
      if (dtype != stored && dtype != DType::kFloat32) {
        fail(ErrorCode::kInvalidArgument, "{} pixels cannot be read as {}", name_of(stored),
             name_of(dtype));
      }
      int const run = run_length(frames.subspan(first));
      naming_file(path_, [&] {
        place.stack->read({place.index, run, first_row, rows}, dtype,
                          pixels + first * band.bytes());
      });
      first += run;
    }
  }

 private:
  /// How many of the first frames are neighbours in one stack.
  int run_length(std::span<int const> frames) const {
    ScanContents::Place const& first = scan_.places.at(frames.front());
    int count = 1;
    for (; count < std::ssize(frames); ++count) {
      ScanContents::Place const& place = scan_.places.at(frames[count]);
      if (place.stack != first.stack || place.index != first.index + count) break;
    }
    return count;
  }

  std::string path_;
  ScanContents scan_;
};

}  // namespace

std::vector<int> ScanInfo::frames_of(FrameType type) const {
  std::vector<int> indices;
  for (int i = 0; i < std::ssize(frames); ++i) {
    if (frames[i].type == type) indices.push_back(i);
  }
  return indices;
}

std::unique_ptr<ScanReader> open_scan(std::filesystem::path const& path,
                                      ScanOptions const& options) {
  if (auto const step = options.angle_step_deg; step && (*step == 0 || !std::isfinite(*step))) {
    fail(ErrorCode::kInvalidArgument, "angle-step must be a finite number other than 0");
  }
  hdf5::Lock const lock;
  hdf5::Handle const file = hdf5::open_file(path);  // The datasets keep it open.
  return std::make_unique<StackedScan>(
      path, naming_file(path, [&] { return read_contents(file.id(), options); }));
}

}  // namespace halfturn
