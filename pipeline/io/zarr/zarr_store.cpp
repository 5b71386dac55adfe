#include "pipeline/io/zarr/zarr_store.h"

#include <zstd.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#include <algorithm>
#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>

#include "pipeline/core/error.h"
#include "pipeline/core/half.h"
#include "pipeline/core/raw_type.h"
#include "pipeline/core/wide.h"
#include "pipeline/io/file.h"
#include "pipeline/io/series_formats.h"
#include "pipeline/io/volume_formats.h"

namespace halfturn::zarr {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

constexpr int kMaxChunkEdge = 1024;
/// Levels are added until no edge is longer: napari shows the last one in 3D.
constexpr int kMaxCoarsestEdge = 256;
/// Noise takes most of a volume's bits, so higher levels only cost time.
constexpr int kZstdLevel = 1;

std::string text_of(Json const& json) {
  return json.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

/// The first name in an earlier output that is none of those which we write. Empty: there is none.
fs::path foreign_name(fs::path const& root, std::size_t levels) {
  std::error_code error;
  for (fs::recursive_directory_iterator entry(root, error), end; entry != end;
       entry.increment(error)) {
    std::string const name = entry->path().filename();
    bool const number = name.find_first_not_of("0123456789") == std::string::npos;
    bool const ours = entry.depth() > 0
                          ? number || name.starts_with(".zarray")
                          : (number && name.size() < 3 && std::stoul(name) < levels) ||
                                name == ".zattrs" || name == ".zgroup" ||
                                std::ranges::count(kSeriesColumns, name, &SeriesColumn::name);
    if (!ours && name != ".DS_Store") return entry->path().lexically_relative(root);
  }
  if (error) fail(ErrorCode::kIo, "cannot list {}: {}", root.string(), error.message());
  return {};
}

void require_only_ours(fs::path const& path, Json const& attributes) {
  Json::json_pointer const levels("/multiscales/0/datasets");
  fs::path const foreign =
      foreign_name(path, attributes.contains(levels) ? attributes.at(levels).size() : 0);
  if (foreign.empty()) return;
  fail(ErrorCode::kAlreadyExists,
       "{} is not replaced, because it holds {}, which halfturn did not write: move that out, or "
       "name another output",
       path.string(), foreign.string());
}

void write_chunk(fs::path const& path, std::string_view bytes, OutputCompression compression) {
  if (compression == OutputCompression::kNone) {
    write_file(path, bytes);
    return;
  }
  std::size_t const room = ZSTD_compressBound(bytes.size());
  auto const packed = std::make_unique_for_overwrite<char[]>(room);  // NOLINT(*-c-arrays)
  std::size_t const size =
      ZSTD_compress(packed.get(), room, bytes.data(), bytes.size(), kZstdLevel);
  if (ZSTD_isError(size) != 0) {
    fail(ErrorCode::kIo, "cannot compress {}: {}", path.string(), ZSTD_getErrorName(size));
  }
  write_file(path, {packed.get(), size});
}

template <class Voxel>
Voxel narrowed(float mean) {
  if constexpr (std::is_integral_v<Voxel>) {
    return static_cast<Voxel>(static_cast<int>(mean + 0.5F));  // NOLINT(*-incorrect-roundings)
  } else {
    return from_float<Voxel>(mean);
  }
}

#ifdef __x86_64__
/// Adds as much of two rows as fills whole vectors, and returns how much that is. Compilers do not
/// find this conversion, without which the pyramid costs as much as the writing.
[[gnu::target("avx2,f16c")]] std::int64_t add_halves(Half const* upper, Half const* lower,
                                                     std::int64_t columns, float* sums) {
  std::int64_t i = 0;
  for (; i + 8 <= columns; i += 8) {
    __m128i const first = _mm_loadu_si128(reinterpret_cast<__m128i const*>(upper + i));
    __m128i const second = _mm_loadu_si128(reinterpret_cast<__m128i const*>(lower + i));
    _mm256_storeu_ps(sums + i, _mm256_cvtph_ps(first) + _mm256_cvtph_ps(second));
  }
  return i;
}

[[gnu::target("avx2,f16c")]] std::int64_t narrow_halves(float const* means, std::int64_t count,
                                                        Half* row) {
  std::int64_t i = 0;
  for (; i + 8 <= count; i += 8) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(row + i),
                     _mm256_cvtps_ph(_mm256_loadu_ps(means + i), _MM_FROUND_TO_NEAREST_INT));
  }
  return i;
}
#endif

template <class Voxel>
void narrow_row(float const* means, std::int64_t count, Voxel* row) {
  std::int64_t i = 0;
#ifdef __x86_64__
  if constexpr (std::is_same_v<Voxel, Half>) {
    if (__builtin_cpu_supports("avx2")) i = narrow_halves(means, count, row);
  }
#endif
  for (; i < count; ++i) row[i] = narrowed<Voxel>(means[i]);
}

template <class Voxel>
void add_rows(Voxel const* upper, Voxel const* lower, std::int64_t columns, float* sums) {
  std::int64_t i = 0;
#ifdef __x86_64__
  if constexpr (std::is_same_v<Voxel, Half>) {
    if (__builtin_cpu_supports("avx2")) i = add_halves(upper, lower, columns, sums);
  }
#endif
  for (; i < columns; ++i) sums[i] = to_float(upper[i]) + to_float(lower[i]);
}

/// The slice of the next level that two of `rows` by `columns` make.
template <class Voxel>
std::vector<Voxel> halved(std::array<Voxel const*, 2> slices, std::int64_t rows,
                          std::int64_t columns) {
  std::int64_t const down = rows > 1 ? 2 : 1;
  std::int64_t const half = std::max<std::int64_t>(columns / 2, 1);
  std::vector<Voxel> coarse(rows / down * half);
  std::vector<float> lines(2 * (columns + 1) + half);
  std::array const sums{lines.data(), &lines[columns + 1]};
  call_wide([&, a = sums[0], b = sums[1], means = &lines[2 * (columns + 1)]] {
    for (std::int64_t row = 0; row < rows / down; ++row) {
      for (int k = 0; k < 2; ++k) {
        Voxel const* const upper = slices[k] + row * down * columns;
        add_rows(upper, upper + (down - 1) * columns, columns, sums[k]);
        sums[k][columns] = sums[k][0];  // For a lone column.
      }
      for (std::int64_t i = 0; i < half; ++i) {
        means[i] = ((a[2 * i] + a[2 * i + 1]) + (b[2 * i] + b[2 * i + 1])) / 8;
      }
      narrow_row(means, half, &coarse[row * half]);
    }
  });
  return coarse;
}

template <class Visit>
void with_voxel_type(DType dtype, Visit visit) {
  if (dtype == DType::kFloat16) {
    visit(Half{});
  } else {
    with_raw_type(dtype, visit);
  }
}

}  // namespace

void require_replaceable_output(fs::path const& path, IfExists if_exists) {
  std::error_code ignored;
  if (if_exists != IfExists::kRefuse && fs::is_directory(fs::symlink_status(path, ignored))) {
    if (fs::is_empty(path, ignored)) return;
    Json const attributes = Json::parse(std::ifstream(path / ".zattrs"), nullptr, false);
    if (attributes.contains("halfturn")) {
      Json const& ours = attributes["halfturn"];
      if (ours.contains("axes") && ours["axes"] == kSeriesAxes && !ours.contains("source")) {
        refuse_live_series(path);
      }
      if (if_exists != IfExists::kReplaceAny) require_only_ours(path, attributes);
      return;
    }
    bool const is_zarr =
        fs::exists(path / ".zgroup", ignored) || fs::exists(path / "zarr.json", ignored);
    if (is_zarr && if_exists == IfExists::kReplaceAny) return;
  }
  require_replaceable(path, if_exists, [](fs::path const&) { return false; });
}

void write_file(fs::path const& path, std::string_view bytes) {
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  if (error) fail(ErrorCode::kIo, "cannot write {}: {}", path.string(), error.message());
  File file = File::create(path);
  file.write(0, bytes.size(), bytes.data());
  file.start_sync(0, bytes.size());
  file.close();
}

std::string describe_array(std::vector<std::int64_t> const& shape,
                           std::vector<std::int64_t> const& chunk, std::string const& dtype,
                           OutputCompression compression) {
  Json const compressor = compression == OutputCompression::kZstd
                              ? Json{{"id", "zstd"}, {"level", kZstdLevel}}
                              : Json();
  return text_of({{"zarr_format", 2},
                  {"shape", shape},
                  {"chunks", chunk},
                  {"dtype", dtype},
                  {"compressor", compressor},
                  {"filters", nullptr},
                  {"fill_value", 0},
                  {"order", "C"},
                  {"dimension_separator", "/"}});
}

// Chunks are stored whole, so they are made to fit as well as they can.
int Pyramid::Level::chunk(std::size_t axis) const {
  return ceil_div(shape.at(axis), ceil_div(shape.at(axis), kMaxChunkEdge));
}

// Each level halves every edge but those of one voxel, and leaves out an odd one's last voxel.
Pyramid::Pyramid(VolumeDescription description) : description_(std::move(description)) {
  auto const [slices, rows, columns] = description_.shape;
  levels_.push_back({{slices, rows, columns}});
  while (std::ranges::max(levels_.back().shape) > kMaxCoarsestEdge) {
    Level next = levels_.back();
    for (std::size_t axis = 0; axis < 3; ++axis) {
      if (next.shape.at(axis) == 1) continue;
      next.shape.at(axis) /= 2;
      next.factor.at(axis) *= 2;
    }
    levels_.push_back(next);
  }
}

double Pyramid::least_bytes() const {
  if (description_.compression != OutputCompression::kNone) return 0;
  double voxels = 0;
  for (Level const& level : levels_) {
    voxels += 1.0 * level.shape[0] * level.shape[1] * level.shape[2];
  }
  return voxels * static_cast<double>(size_of(description_.dtype));
}

void Pyramid::write(fs::path const& root, std::optional<std::int64_t> time, int first_slice,
                    int slices, void const* voxels) {
  with_voxel_type(description_.dtype, [&]<class Voxel>(Voxel) {
    write_level(root, time, 0, {first_slice, first_slice + slices},
                static_cast<Voxel const*>(voxels));
  });
}

std::vector<UnpairedSlice> Pyramid::take_unpaired() {
  std::scoped_lock const lock(mutex_);
  std::vector<UnpairedSlice> slices;
  for (auto& [place, finer] : std::exchange(waiting_, {})) {
    slices.push_back({place.first, place.second, std::move(finer)});
  }
  return slices;
}

void Pyramid::pair(fs::path const& root, std::optional<std::int64_t> time,
                   std::span<UnpairedSlice const> slices) {
  for (UnpairedSlice const& one : slices) {
    std::vector<std::byte> const other = exchange(one.level, one.slice, one.finer);
    if (other.empty()) continue;
    with_voxel_type(description_.dtype, [&]<class Voxel>(Voxel) {
      auto const [depth, rows, columns] = levels_.at(one.level - 1).shape;
      std::array const both{reinterpret_cast<Voxel const*>(one.finer.data()),
                            reinterpret_cast<Voxel const*>(other.data())};
      write_level(root, time, one.level, {one.slice, one.slice + 1},
                  halved(both, rows, columns).data());
    });
  }
}

template <class Voxel>
void Pyramid::write_level(fs::path const& root, std::optional<std::int64_t> time, std::size_t index,
                          std::pair<int, int> slices, Voxel const* voxels) {
  Level const& level = levels_[index];
  auto const [first, end] = slices;
  std::int64_t const count = std::int64_t{level.shape[1]} * level.shape[2];
  auto const in_hand = [&, from = first](int slice) { return voxels + (slice - from) * count; };
  std::string const prefix = time ? fmt::format("{}/", *time) : "";
  for (int slice = first; slice < end; ++slice) {
    write_chunks(root / fmt::format("{}/{}{}", index, prefix, slice), level, in_hand(slice));
    if (index + 1 == levels_.size()) continue;
    int const step = levels_[index + 1].factor[0] / level.factor[0];
    int const coarse = slice / step;
    int const partner = slice ^ (step - 1);
    if (coarse == levels_[index + 1].shape[0] || (partner > slice && partner < end)) continue;
    bool const held = partner >= first && partner < end;
    std::vector<std::byte> other;
    if (!held) other = exchange(index + 1, coarse, std::as_bytes(std::span(in_hand(slice), count)));
    if (!held && other.empty()) continue;
    Voxel const* const second =
        held ? in_hand(partner) : reinterpret_cast<Voxel const*>(other.data());
    write_level(root, time, index + 1, {coarse, coarse + 1},
                halved<Voxel>({in_hand(slice), second}, level.shape[1], level.shape[2]).data());
  }
}

void Pyramid::write_chunks(fs::path const& folder, Level const& level, void const* voxels) const {
  std::size_t const size = size_of(description_.dtype);
  auto const* const bytes = static_cast<char const*>(voxels);
  auto const [slices, rows, columns] = level.shape;
  int const height = level.chunk(1);
  int const width = level.chunk(2);
  std::string gathered;
  for (int top = 0; top < rows; top += height) {
    for (int left = 0; left < columns; left += width) {
      std::string_view chunk(bytes + size * top * columns, size * height * width);
      if (width < columns || top + height > rows) {
        gathered.assign(chunk.size(), '\0');
        for (int row = top; row < std::min(top + height, rows); ++row) {
          std::memcpy(&gathered[size * (row - top) * width],
                      bytes + size * row * columns + size * left,
                      size * std::min(width, columns - left));
        }
        chunk = gathered;
      }
      write_chunk(folder / fmt::format("{}/{}", top / height, left / width), chunk,
                  description_.compression);
    }
  }
}

/// Gives the other of the two slices that make one of `level`. Where that has not come, it keeps
/// this one for it, and gives nothing.
std::vector<std::byte> Pyramid::exchange(std::size_t level, int slice,
                                         std::span<std::byte const> finer) {
  std::vector<std::byte> copy(finer.data(), finer.data() + finer.size());
  std::scoped_lock const lock(mutex_);
  if (auto const other = waiting_.extract({level, slice})) return std::move(other.mapped());
  waiting_[{level, slice}] = std::move(copy);
  return {};
}

std::string Pyramid::describe_level(int level, std::optional<std::int64_t> times) const {
  Level const& own = levels_[level];
  std::vector<std::int64_t> shape(own.shape.begin(), own.shape.end());
  std::vector<std::int64_t> chunk{1, own.chunk(1), own.chunk(2)};
  if (times) {
    shape.insert(shape.begin(), *times);
    chunk.insert(chunk.begin(), 1);
  }
  std::size_t const size = size_of(description_.dtype);
  return describe_array(
      shape, chunk,
      fmt::format("{}{}{}", size == 1 ? '|' : '<', is_levels(description_.dtype) ? 'u' : 'f', size),
      description_.compression);
}

void Pyramid::write_group(fs::path const& root, bool series) const {
  Json axes;
  // A step of time is a volume. The times themselves are uneven, and are listed beside the voxels.
  if (series) axes.push_back({{"name", "t"}, {"type", "time"}});
  for (char const* name : {"z", "y", "x"}) {
    axes.push_back({{"name", name}, {"type", "space"}});
    if (description_.voxel_size_um) axes.back()["unit"] = "micrometer";
  }
  double const voxel = description_.voxel_size_um.value_or(1);
  Json datasets;
  for (Level const& level : levels_) {
    std::vector<double> scale(series ? 1 : 0, 1);
    std::vector<double> shift(
        scale.size());  // Of a coarse voxel's centre from its first fine one's.
    for (int const factor : level.factor) {
      scale.push_back(voxel * factor);
      shift.push_back(voxel * (factor - 1) / 2);
    }
    datasets.push_back({{"path", std::to_string(datasets.size())},
                        {"coordinateTransformations",
                         {{{"type", "scale"}, {"scale", scale}},
                          {{"type", "translation"}, {"translation", shift}}}}});
  }
  Json const pyramid{{"version", "0.4"},
                     {"name", "attenuation"},
                     {"type", "mean"},
                     {"axes", axes},
                     {"datasets", datasets}};
  Json ours;
  for (auto const& attribute : all_attributes(description_, series ? kSeriesAxes : kVolumeAxes)) {
    std::visit([&](auto const& value) { ours[attribute.first] = value; }, attribute.second);
  }
  write_file(root / ".zattrs",
             text_of({{"multiscales", Json::array({pyramid})}, {"halfturn", ours}}));
  write_file(root / ".zgroup", text_of({{"zarr_format", 2}}));
}

}  // namespace halfturn::zarr
