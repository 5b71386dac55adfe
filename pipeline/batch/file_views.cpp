#include "pipeline/batch/file_views.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "pipeline/calibrate/references/calibration.h"
#include "pipeline/core/error.h"
#include "pipeline/core/parallel.h"

namespace halfturn {
namespace {

/// What is held at a time, unless one frame's rows or one compressed block is larger.
constexpr std::size_t kHeldBytes = std::size_t{32} << 20;
constexpr std::size_t kSmallBytes = std::size_t{8} << 20;
constexpr std::size_t kCachedBytes = std::size_t{120} << 10;
constexpr int kLookRows = 4;
constexpr std::size_t kMostThreads = 16;

/// Reads some bands of some frames, so that no compressed block is decompressed over and over.
class BandGatherer {
 public:
  BandGatherer(ScanReader const& scan, std::span<RowBand const> bands, DType dtype)
      : scan_(scan),
        bands_(bands),
        format_{static_cast<int>(bands.size()) * bands.front().count, scan.info().format.columns,
                dtype} {}

  /// Of one frame's bands, one below the other.
  FrameFormat const& format() const { return format_; }

  bool is_small(std::span<int const> frames) const {
    ScanInfo const& info = scan_.info();
    return !info.on_device && info.block_frames == 1 && format_.rows == info.format.rows &&
           frames.size() * format_.bytes() <= kSmallBytes;
  }

  /// Calls `take(first, pixels)` for one run of `frames` after another, from `frames[first]` on.
  template <class Take>
  void read(std::span<int const> frames, Take const& take) const {
    // A small scan goes through memory that stays in the cache, and that needs no new pages.
    std::size_t const held = is_small(frames) ? kCachedBytes : kHeldBytes;
    std::size_t const most = std::max<std::size_t>(held / format_.bytes(), 8);
    for (std::size_t first = 0; first < frames.size(); first += most) {
      auto const some = frames.subspan(first, std::min(most, frames.size() - first));
      std::vector<std::byte> pixels(some.size() * format_.bytes());
      std::vector<Piece> const pieces = pieces_of(some);
      // Reads from a card take turns anyway.
      in_parallel(pieces.size(), scan_.info().on_device ? 1 : kMostThreads,
                  [&](std::size_t i) { copy(pieces[i], some, pixels.data()); });
      take(first, std::span<std::byte const>(pixels));
    }
  }

 private:
  /// One read: rows of the wanted frames `[first, end)`, and of any that lie between them.
  struct Piece {
    std::size_t first = 0;
    std::size_t end = 0;
    RowBand rows;
  };

  std::vector<Piece> pieces_of(std::span<int const> frames) const {
    ScanInfo const& info = scan_.info();
    // Each read from a card is a launch and a wait, and a small scan is not worth threads.
    bool const in_a_row = info.on_device || is_small(frames);
    auto const joins = [&](std::size_t first, std::size_t next) {
      bool const cheaper = (in_a_row && frames[next] == frames[next - 1] + 1) ||
                           (!info.on_device && frames[next] - frames[first] < info.block_frames);
      return frames[next] > frames[next - 1] && cheaper &&
             std::all_of(
                 &info.frames[frames[next - 1]], &info.frames[frames[next]],
                 [&](auto const& frame) { return frame.type == info.frames[frames[next]].type; });
    };
    std::vector<Piece> pieces;
    for (std::size_t first = 0, end = 1; first < frames.size(); first = end++) {
      while (end < frames.size() && joins(first, end)) ++end;
      std::size_t const row_bytes = format_.row_bytes() * (frames[end - 1] - frames[first] + 1);
      int const tallest = round_up(static_cast<int>(kHeldBytes / row_bytes) + 1, info.block_rows);
      std::size_t const own = pieces.size();
      for (auto const [top, count] : bands_) {
        for (int row = top, next = 0; row < top + count; row = next) {
          next = std::min(top + count, (row / tallest + 1) * tallest);
          RowBand* const last = pieces.size() > own ? &pieces.back().rows : nullptr;
          if (last != nullptr && last->first / tallest == row / tallest &&
              (last->first + last->count - 1) / info.block_rows == row / info.block_rows) {
            last->count = next - last->first;
          } else {
            pieces.push_back({first, end, {row, next - row}});
          }
        }
      }
    }
    return pieces;
  }

  void copy(Piece const& piece, std::span<int const> frames, std::byte* pixels) const {
    std::vector<int> range(frames[piece.end - 1] - frames[piece.first] + 1);
    std::iota(range.begin(), range.end(), frames[piece.first]);
    auto const [top, rows] = piece.rows;
    std::size_t const row_bytes = format_.row_bytes();
    if (rows == format_.rows && bands_.size() == 1 && range.size() == piece.end - piece.first) {
      scan_.read(range, top, rows, format_.dtype, pixels + piece.first * format_.bytes());
      return;
    }
    std::vector<std::byte> all(range.size() * rows * row_bytes);
    scan_.read(range, top, rows, format_.dtype, all.data());
    for (std::size_t band = 0; band < bands_.size(); ++band) {
      auto const [first, count] = bands_[band];
      int const from = std::max(first, top);
      int const shared = std::min(first + count, top + rows) - from;
      for (std::size_t i = piece.first; i < piece.end && shared > 0; ++i) {
        std::size_t const place = frames[i] - range.front();
        std::copy_n(&all[(place * rows + from - top) * row_bytes], shared * row_bytes,
                    pixels + i * format_.bytes() + (band * count + from - first) * row_bytes);
      }
    }
  }

  ScanReader const& scan_;
  std::span<RowBand const> bands_;
  FrameFormat format_;
};

/// The parts of a detector's mask that lie in the bands, once those are one below the other.
PixelMask stacked(PixelMask const& mask, std::span<RowBand const> bands) {
  PixelMask parts;
  for (int i = 0; i < std::ssize(bands); ++i) {
    for (PixelBox box : mask.boxes) {
      for (int* row : {&box.first_row, &box.end_row}) {
        *row = i * bands[i].count + std::clamp(*row - bands[i].first, 0, bands[i].count);
      }
      parts.boxes.push_back(box);
    }
  }
  return parts;
}

}  // namespace

std::vector<FrameLook> look_at_frames(ScanReader const& scan, std::span<int const> frames,
                                      Sampling const& crop) {
  std::vector<FrameLook> looks(frames.size());
  if (frames.empty()) return looks;
  int const rows = crop.rows * crop.factor;
  std::vector<RowBand> bands(std::min(rows, kLookRows));
  for (int i = 0; i < std::ssize(bands); ++i) {
    bands[i] = {crop.first_row + static_cast<int>((i + 0.5) * rows / std::ssize(bands)), 1};
  }
  ScanInfo const& info = scan.info();
  bool const views = info.frames[frames.front()].type == FrameType::kProjection;
  BandGatherer const gatherer(scan, bands, views ? info.format.dtype : info.reference_dtype);
  FrameFormat const& format = gatherer.format();
  // A large scan's reads have threads of their own.
  constexpr std::size_t kWorthAThread = 192;
  std::size_t const share = gatherer.is_small(frames) ? kWorthAThread : frames.size();
  in_parallel(ceil_div(frames.size(), share), 4, [&](std::size_t part) {
    auto const some = frames.subspan(part * share, std::min(share, frames.size() - part * share));
    gatherer.read(some, [&](std::size_t first, std::span<std::byte const> pixels) {
      for (std::size_t i = 0; i < pixels.size() / format.bytes(); ++i) {
        looks[part * share + first + i] = look_at(&pixels[i * format.bytes()], format);
      }
    });
  });
  return looks;
}

std::vector<PixelCalibration> FileViews::calibration(std::span<RowBand const> bands) {
  ScanInfo const& info = scan_.info();
  std::vector<PixelCalibration> pixels;
  if (info.frames_of(FrameType::kFlat).empty()) return pixels;
  int const columns = info.format.columns;
  std::size_t const row_bytes =
      3 * ReferenceMean::device_bytes(1, columns) + 2 * Calibration::device_bytes(1, columns);
  if (std::size_t const free = backend_.memory().available(); free < row_bytes) {
    fail(ErrorCode::kResourceExhausted,
         "the references of one row of {} columns need {}, but the memory budget leaves {}: raise "
         "memory-budget",
         columns, format_bytes(static_cast<double>(row_bytes)),
         format_bytes(static_cast<double>(free)));
  }
  auto const most = static_cast<int>(
      std::clamp<std::size_t>(backend_.memory().available() / row_bytes, 1, info.format.rows));
  std::int64_t bad = 0;
  if (std::ssize(bands) * bands.front().count <= most) {
    bad = append_calibration(bands, pixels);
  } else {
    for (auto const [top, count] : bands) {
      for (int row = 0; row < count; row += most) {
        bad +=
            append_calibration(std::array{RowBand{top + row, std::min(most, count - row)}}, pixels);
      }
    }
  }
  require_usable_references(bad, std::ssize(pixels));
  return pixels;
}

std::int64_t FileViews::append_calibration(std::span<RowBand const> bands,
                                           std::vector<PixelCalibration>& pixels) {
  ScanInfo const& info = scan_.info();
  BandGatherer const gatherer(scan_, bands, info.reference_dtype);
  FrameFormat const& format = gatherer.format();
  auto const queue = backend_.make_queue(Priority::kBackground);
  Array<std::byte> const frame(backend_, format.bytes());
  auto const mean_of = [&](FrameType type) {
    ReferenceMean mean(backend_, format.rows, format.columns, settings_.marker_pixels);
    gatherer.read(info.frames_of(type), [&](std::size_t, std::span<std::byte const> some) {
      DrainOnExit const drain(*queue);
      for (std::size_t at = 0; at < some.size(); at += format.bytes()) {
        queue->copy(frame.data(), &some[at], format.bytes());
        mean.add(*queue, format.frame_in(frame.data()));
      }
    });
    return mean;
  };
  ReferenceMean const darks = mean_of(FrameType::kDark);
  Calibration calibration(backend_, *queue, &darks, mean_of(FrameType::kFlat));
  if (PixelMask const& mask = settings_.masked_pixels; !mask.boxes.empty())
    calibration = calibration.masked(backend_, *queue, stacked(mask, bands), 0);
  std::size_t const count = std::size_t{1} * format.rows * format.columns;
  pixels.resize(pixels.size() + count);
  queue->copy(&pixels[pixels.size() - count], calibration.pixels(),
              count * sizeof(PixelCalibration));
  queue->finish();
  return calibration.bad_pixels();
}

void FileViews::read(std::span<std::size_t const> views, std::span<RowBand const> bands,
                     Take const& take) {
  std::vector<int> frames;
  for (std::size_t const view : views) frames.push_back(projections_[view]);
  BandGatherer const gatherer(scan_, bands, scan_.info().format.dtype);
  std::size_t const band_bytes = gatherer.format().bytes() / bands.size();
  gatherer.read(frames, [&](std::size_t first, std::span<std::byte const> pixels) {
    in_parallel(pixels.size() / band_bytes, kMostThreads, [&](std::size_t i) {
      take(views[first + i / bands.size()], i % bands.size(), &pixels[i * band_bytes]);
    });
  });
}

}  // namespace halfturn
