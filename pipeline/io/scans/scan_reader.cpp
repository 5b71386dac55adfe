#include "pipeline/io/scans/scan_reader.h"

#include <algorithm>
#include <cmath>

#include "pipeline/core/error.h"
#include "pipeline/io/scans/counts.h"
#include "pipeline/io/scans/scan_contents.h"

namespace halfturn {
namespace {

/// Leaves out the frames that cannot be used, and says so. Throws where none of `type` remains.
void drop_unusable_frames(ScanContents& scan, FrameType type) {
  std::vector<StoredFrame> const frames = std::exchange(scan.info.frames, {});
  std::vector<ScanContents::Place> const places = std::exchange(scan.places, {});
  int unwritten = 0;
  int without_angle = 0;
  for (std::size_t i = 0; i < frames.size(); ++i) {
    if (!places[i].stack->written[places[i].index]) {
      ++unwritten;
    } else if (!std::isfinite(frames[i].angle_deg)) {
      ++without_angle;
    } else {
      scan.add(frames[i], places[i]);
    }
  }
  if (scan.info.frames_of(type).empty()) {
    fail(ErrorCode::kInvalidArgument,
         "it holds no {}: of its {} frames, {} are darks or flats, {} were never written and {} "
         "have no finite angle",
         plural_name(type), frames.size(), scan.info.frames.size(), unwritten, without_angle);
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
void describe_frames(ScanContents& scan, FrameType type) {
  ScanInfo& info = scan.info;
  StackInfo const& stack = scan.places[info.frames_of(type).front()].stack->info;
  info.format = stack.format;
  info.reference_dtype = stack.format.dtype;
  info.times = stack.times;
  info.block_rows = stack.block_rows;
  info.block_frames = stack.block_frames;
  for (std::size_t i = 0; i < info.frames.size(); ++i) {
    FrameFormat const& format = scan.places[i].stack->info.format;
    if (format.rows != info.format.rows || format.columns != info.format.columns) {
      fail(ErrorCode::kInvalidArgument, "its {} have {} x {} pixels, but its {} {} x {}",
           plural_name(info.frames[i].type), format.rows, format.columns, plural_name(type),
           info.format.rows, info.format.columns);
    }
    if (format.dtype != info.format.dtype) info.reference_dtype = DType::kFloat32;
  }
}

class StackedScan final : public ScanReader {
 public:
  /// `type` is the one that it must have frames of.
  StackedScan(std::string path, ScanContents scan, FrameType type,
              std::optional<double> bright_ratio = {})
      : path_(std::move(path)), scan_(std::move(scan)) {
    naming_file(path_, [&] {
      drop_unusable_frames(scan_, type);
      describe_frames(scan_, type);
      unwrap_signed_counts(scan_);
      if (type == FrameType::kProjection) equalise_doses(scan_, bright_ratio);
      describe_frames(scan_, type);  // Their types may have changed.
    });
  }

  ScanInfo const& info() const override { return scan_.info; }

  void read(std::span<int const> frames, int first_row, int rows, DType dtype,
            std::byte* pixels) const override {
    FrameFormat const band{rows, info().format.columns, dtype};
    if (first_row < 0 || rows < 1 || rows > info().format.rows - first_row) {
      fail(ErrorCode::kInvalidArgument, "{} has no {} rows from row {}", path_, rows, first_row);
    }
    for (std::size_t first = 0; first < frames.size();) {
      ScanContents::Place const& place = scan_.places.at(frames[first]);
      DType const stored = place.stack->info.format.dtype;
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
  return std::make_unique<StackedScan>(path, read_scan_contents(path, options),
                                       FrameType::kProjection, options.bright_ratio);
}

std::unique_ptr<ScanReader> open_references(std::filesystem::path const& path, FrameType type) {
  return std::make_unique<StackedScan>(path, read_reference_contents({path}, type), type);
}

}  // namespace halfturn
