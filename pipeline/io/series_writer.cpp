#include "pipeline/io/series_writer.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "pipeline/core/error.h"
#include "pipeline/core/parallel.h"
#include "pipeline/io/hdf5/hdf5_output.h"
#include "pipeline/io/output_share.h"
#include "pipeline/io/series_formats.h"
#include "pipeline/io/volume_formats.h"
#include "pipeline/io/zarr/zarr_store.h"

namespace halfturn {
namespace {

namespace fs = std::filesystem;

/// What a thread writes at a time, where slices are smaller.
constexpr std::size_t kPieceBytes = std::size_t{4} << 20;
/// More gain nothing from any storage.
constexpr unsigned kMostThreads = 32;

fs::path checked(fs::path const& path, VolumeDescription const& description, IfExists if_exists) {
  require_series_output(path, description.compression, if_exists);
  require_writable(path, description);
  return without_slash(path);
}

template <class Number>
ColumnTail tail(SeriesColumn const& column, Number number) {
  return {column, {std::bit_cast<std::uint64_t>(number)}};
}

}  // namespace

void require_series_output(fs::path const& path, OutputCompression compression,
                           IfExists if_exists) {
  OutputFormat const format = format_of(path);
  if (format == OutputFormat::kTiff || format == OutputFormat::kTiffFolder) {
    fail(ErrorCode::kInvalidArgument,
         "a series is written as a .zarr, an .h5 or an .nxs, so it cannot be named {}",
         path.string());
  }
  require_compressible(path, compression);
  if (format == OutputFormat::kZarr) {
    zarr::require_replaceable_output(without_slash(path), if_exists);
  } else {
    hdf5::require_replaceable_output(path, if_exists);
  }
}

class SeriesWriter::Volume final : public VolumeWriter {
 public:
  Volume(SeriesWriter& series, SeriesEntry const& entry)
      : series_(series), entry_(entry), clips_(series.description_.dtype) {}
  Volume(Volume const&) = delete;
  Volume& operator=(Volume const&) = delete;

  ~Volume() override {
    try {
      if (!finished_) series_.format_->abandon_volume();
    } catch (Error const&) {  // NOLINT(bugprone-empty-catch): the first failure is the one to tell.
    }
  }

  void write(int first_slice, int slices, void const* voxels) override {
    series_.format_->write(first_slice, slices, voxels);
    clips_.add(voxels, slices * slice_bytes(series_.description_));
  }

  SharedOutput share() const override { return series_.format_->share(); }

  void take(WrittenShare const& share) override {
    series_.format_->take(share);
    clips_.add(share.clipped);
  }

  void commit() override {
    series_.finish(entry_, clips_.total());
    finished_ = true;
  }

 private:
  SeriesWriter& series_;
  SeriesEntry entry_;
  ClipCounter clips_;
  bool finished_ = false;
};

SeriesWriter::SeriesWriter(fs::path const& path, VolumeDescription const& description,
                           IfExists if_exists)
    : path_(checked(path, description, if_exists)),
      description_(description),
      if_exists_(if_exists),
      partial_(path_, 0),
      format_((format_of(path_) == OutputFormat::kZarr ? make_zarr_series : make_hdf5_series)(
          partial_.path(), path_, description)) {}

SeriesWriter::~SeriesWriter() = default;

std::unique_ptr<VolumeWriter> SeriesWriter::next_volume(SeriesEntry const& entry) {
  auto volume = std::make_unique<Volume>(*this, entry);
  format_->begin_volume();
  return count_slices(std::move(volume), description_.shape.slices);
}

void SeriesWriter::append(SeriesEntry const& entry, void const* voxels) {
  auto const volume = next_volume(entry);
  std::size_t const bytes = slice_bytes(description_);
  int const slices = description_.shape.slices;
  // An even count, so that a slice of a pyramid's next level is one thread's work.
  int const piece = 2 * static_cast<int>(std::max<std::size_t>(kPieceBytes / 2 / bytes, 1));
  in_parallel(ceil_div(slices, piece), kMostThreads, [&](std::size_t index) {
    int const first = static_cast<int>(index) * piece;
    volume->write(first, std::min(piece, slices - first),
                  static_cast<std::byte const*>(voxels) + first * bytes);
  });
  volume->commit();
}

void SeriesWriter::finish(SeriesEntry const& entry, Clipped clipped) {
  SeriesEntry const& first = volumes_ == 0 ? first_.emplace(entry) : *first_;
  std::vector<ColumnTail> tails{tail(kHalfTurnColumn, entry.half_turn),
                                tail(kFirstFrameColumn, entry.first_frame),
                                tail(kFirstAngleColumn, entry.first_angle_deg),
                                tail(kCoverageColumn, entry.coverage),
                                tail(kScanColumn, entry.scan),
                                tail(kViewsColumn, entry.views),
                                tail(kAxisColumn, entry.rotation_axis)};
  if (first.time_s) tails.push_back(tail(kTimeColumn, entry.time_s.value_or(std::nan(""))));
  if (first.settings_revision) {
    tails.push_back(tail(kRevisionColumn, entry.settings_revision.value_or(0)));
  }
  if (description_.value_range) tails.push_back(tail(kClippedColumn, clipped.both()));
  if (volumes_ == 0 || !missed_.empty()) tails.push_back({kMissedColumn, missed_});
  format_->publish(tails);
  missed_.clear();
  if (volumes_ == 0) {
    require_series_output(path_, description_.compression, if_exists_);
    format_->move_to(path_);
  }
  ++volumes_;
  clipped_ = {clipped_.low + clipped.low, clipped_.high + clipped.high};
}

void SeriesWriter::add_missed(std::int64_t first, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) missed_.push_back(first + i);
  if (volumes_ == 0 || missed_.empty()) return;
  format_->publish(std::array{ColumnTail{kMissedColumn, missed_}});
  missed_.clear();
}

void SeriesWriter::close() {
  if (volumes_ > 0) format_->close();
}

}  // namespace halfturn
