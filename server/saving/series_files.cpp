#include "server/saving/series_files.h"

#include <fmt/core.h>

#include <tuple>

#include "pipeline/core/error.h"
#include "pipeline/io/file.h"
#include "pipeline/io/output_share.h"
#include "pipeline/io/volume_formats.h"
#include "server/rpc/result_file.h"

namespace halfturn::server {
namespace {

namespace fs = std::filesystem;

/// What a series has once for all its volumes.
auto kind_of(VolumeDescription const& volume) {
  // A range travels as an offset and a scale, which rounds its last bits.
  auto const [low, high] = volume.value_range.value_or(ValueRange{});
  return std::tuple(volume.shape, volume.dtype, static_cast<float>(low), static_cast<float>(high),
                    volume.units, volume.voxel_size_um);
}

SeriesEntry entry_of(v1::Provenance const& from) {
  auto const& time = from.first_frame_time();
  return {.half_turn = static_cast<std::int64_t>(from.half_turn()),
          .time_s = static_cast<double>(time.seconds()) + 1e-9 * time.nanos(),
          .first_frame = from.first_frame(),
          .first_angle_deg = from.first_angle(),
          .coverage = from.coverage(),
          .scan = from.scan(),
          .views = from.views(),
          .rotation_axis = from.rotation_axis(),
          .settings_revision = from.settings_revision()};
}

}  // namespace

SeriesFiles::SeriesFiles(fs::path const& path, OutputCompression compression)
    : path_(without_slash(path)), compression_(compression) {
  require_series_output(path, compression, IfExists::kRefuse);
  // A folder that cannot be written shows now, and not only once the sample turns.
  PartialOutput const trial(path_, 0);
  File::create(trial.path()).close();
  progress_.add_paths(path_);
}

void SeriesFiles::begin(std::uint64_t first, std::uint64_t count) {
  progress_.set_first_half_turn(first);
  progress_.set_next_half_turn(first);
  if (count > 0) progress_.set_end_half_turn(first + count);
}

void SeriesFiles::begin_file(VolumeDescription const& volume) {
  fs::path path = path_;
  if (writer_) {
    writer_->close();
    std::error_code ignored;
    for (int number = 2; fs::exists(fs::symlink_status(path, ignored)); ++number) {
      path.replace_filename(
          fmt::format("{}-{}{}", path_.stem().string(), number, path_.extension().string()));
    }
    progress_.add_paths(path);
  }
  writer_.emplace(path, volume);
  if (progress_.volumes() > 0) return;
  writer_->add_missed(static_cast<std::int64_t>(progress_.first_half_turn()),
                      static_cast<std::int64_t>(progress_.missed()));
}

void SeriesFiles::prepare(v1::VolumeHeader const& header) {
  if (header.provenance().has_first_slice()) {
    fail(ErrorCode::kFailedPrecondition,
         "a series needs a sample that keeps its height, but this one has a rise-per-turn, or its "
         "frames' heights differ: save one volume of it all, or record the scan");
  }
  VolumeDescription const volume = describe_file(header, compression_);
  if (!writer_ || kind_of(volume) != kind_of(writer_->description())) begin_file(volume);
}

void SeriesFiles::add(v1::VolumeHeader const& header, std::span<std::byte const> voxels) {
  prepare(header);
  Clipped const before = writer_->clipped();
  writer_->append(entry_of(header.provenance()), voxels.data());
  count(header, before);
}

class SeriesFiles::Volume final : public VolumeWriter {
 public:
  Volume(SeriesFiles& files, v1::VolumeHeader header)
      : files_(files),
        header_(std::move(header)),
        volume_(files.writer_->next_volume(entry_of(header_.provenance()))) {}

  void write(int first_slice, int slices, void const* voxels) override {
    volume_->write(first_slice, slices, voxels);
  }
  SharedOutput share() const override { return volume_->share(); }
  void take(WrittenShare const& share) override { volume_->take(share); }

  void commit() override {
    Clipped const before = files_.writer_->clipped();
    volume_->commit();
    files_.count(header_, before);
  }

 private:
  SeriesFiles& files_;
  v1::VolumeHeader header_;
  std::unique_ptr<VolumeWriter> volume_;
};

std::unique_ptr<VolumeWriter> SeriesFiles::next_volume(v1::VolumeHeader const& header) {
  prepare(header);
  return std::make_unique<Volume>(*this, header);
}

void SeriesFiles::count(v1::VolumeHeader const& header, Clipped before) {
  progress_.set_volumes(progress_.volumes() + 1);
  progress_.set_bytes(progress_.bytes() +
                      static_cast<std::uint64_t>(volume_bytes(writer_->description())));
  progress_.set_next_half_turn(header.provenance().half_turn() + 1);
  progress_.set_clipped_low(progress_.clipped_low() + writer_->clipped().low - before.low);
  progress_.set_clipped_high(progress_.clipped_high() + writer_->clipped().high - before.high);
  *progress_.mutable_volume() = header;
}

void SeriesFiles::miss_up_to(std::uint64_t end, std::string const& reason) {
  if (progress_.has_end_half_turn()) end = std::min(end, progress_.end_half_turn());
  std::uint64_t const first = progress_.next_half_turn();
  if (end <= first) return;
  progress_.set_missed(progress_.missed() + end - first);
  progress_.set_missed_reason(reason);
  progress_.set_next_half_turn(end);
  if (!writer_) return;
  writer_->add_missed(static_cast<std::int64_t>(first), static_cast<std::int64_t>(end - first));
}

void SeriesFiles::close() {
  if (writer_) writer_->close();
  writer_.reset();
}

}  // namespace halfturn::server
