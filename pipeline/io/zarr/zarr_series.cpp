#include <fmt/core.h>

#include <map>
#include <utility>

#include "pipeline/core/error.h"
#include "pipeline/io/file.h"
#include "pipeline/io/partial_output.h"
#include "pipeline/io/series_formats.h"
#include "pipeline/io/zarr/zarr_store.h"

namespace halfturn {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t kColumnChunk = 512;

/// Readers look only as far as an array's `.zarray` says. So chunks come first, and then each
/// `.zarray` is replaced by a renaming, which no reader sees half done and no full disk prevents.
class ZarrSeries final : public SeriesFormat {
 public:
  ZarrSeries(fs::path partial, fs::path const& path, VolumeDescription const& description)
      : name_(path), root_(std::move(partial)), pyramid_(description) {
    pyramid_.write_group(root_, /*series=*/true);
  }

  void begin_volume() override {
    if (std::error_code ignored; !fs::exists(root_ / ".zgroup", ignored)) {
      fail(ErrorCode::kIo, "cannot write {}: it has been moved or deleted", name_);
    }
    require_room(root_, static_cast<std::uint64_t>(pyramid_.least_bytes()), name_);
    begun_ = true;
  }

  void write(int first_slice, int slices, void const* voxels) override {
    pyramid_.write(root_, volumes_, first_slice, slices, voxels);
  }

  SharedOutput share() const override {
    return {.path = fs::absolute(root_), .zarr = true, .time = volumes_};
  }

  void take(WrittenShare const& share) override { pyramid_.pair(root_, volumes_, share.unpaired); }

  void abandon_volume() override {
    if (!std::exchange(begun_, false)) return;
    pyramid_.take_unpaired();  // Or they would pair with the next volume's.
    std::error_code ignored;
    for (int level = 0; level < pyramid_.levels(); ++level) {
      fs::remove_all(root_ / fmt::format("{}/{}", level, volumes_), ignored);
    }
  }

  void publish(std::span<ColumnTail const> tails) override {
    std::vector<fs::path> arrays;
    auto const describe = [&](std::string_view array, std::string const& text) {
      zarr::write_file(arrays.emplace_back(root_ / array) / ".zarray.partial", text);
    };
    for (auto const& [column, bits] : tails) {
      std::int64_t const count = counts_[column.name];
      write_numbers(root_ / column.name, count, bits);
      describe(column.name,
               zarr::describe_array({count + std::ssize(bits)}, {kColumnChunk},
                                    fmt::format("<{}8", column.kind), OutputCompression::kNone));
    }
    for (int level = pyramid_.levels() - 1; begun_ && level >= 0; --level) {
      describe(std::to_string(level), pyramid_.describe_level(level, volumes_ + 1));
    }
    // From here on a level may list the volume, so its chunks stay whatever happens.
    if (std::exchange(begun_, false)) ++volumes_;
    for (auto const& [column, bits] : tails) counts_[column.name] += std::ssize(bits);
    for (fs::path const& array : arrays) move_output(array / ".zarray.partial", array / ".zarray");
  }

  void move_to(fs::path const& path) override {
    replace_folder(root_, path);
    root_ = path;
  }

  void close() override { File::open(root_).sync_file_system(); }

 private:
  /// A chunk has its whole size from the start, and is filled in place.
  static void write_numbers(fs::path const& array, std::int64_t first,
                            std::span<std::uint64_t const> bits) {
    constexpr std::size_t kSize = sizeof(std::uint64_t);
    while (!bits.empty()) {
      fs::path const chunk = array / std::to_string(first / kColumnChunk);
      std::int64_t const place = first % kColumnChunk;
      std::int64_t const count = std::min(std::ssize(bits), kColumnChunk - place);
      if (place == 0) zarr::write_file(chunk, std::string(kColumnChunk * kSize, '\0'));
      File file = File::open_to_write(chunk);
      file.write(place * kSize, count * kSize, bits.data());
      file.close();
      first += count;
      bits = bits.subspan(count);
    }
  }

  std::string name_;
  fs::path root_;
  zarr::Pyramid pyramid_;
  std::int64_t volumes_ = 0;
  bool begun_ = false;
  std::map<std::string_view, std::int64_t> counts_;
};

}  // namespace

std::unique_ptr<SeriesFormat> make_zarr_series(fs::path const& partial, fs::path const& path,
                                               VolumeDescription const& description) {
  return std::make_unique<ZarrSeries>(partial, path, description);
}

}  // namespace halfturn
