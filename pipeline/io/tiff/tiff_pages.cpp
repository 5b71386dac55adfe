#include "pipeline/io/tiff/tiff_pages.h"

#include <tiffio.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>

#include "pipeline/core/byte_order.h"
#include "pipeline/core/error.h"
#include "pipeline/core/half.h"
#include "pipeline/core/words.h"
#include "pipeline/io/file.h"
#include "pipeline/io/scans/frame_stack.h"
#include "pipeline/io/tiff/tiff.h"

namespace halfturn {
namespace {

namespace fs = std::filesystem;

/// Without a map of the file, whose loss would be a signal, and without cutting strips up.
constexpr char const* kReading = "rmc";

template <class T>
void convert(std::byte const* from, std::size_t count, std::byte* to) {
  convert_each<T>(from, count, to, [](T stored) { return to_float(stored); });
}

struct StoredType {
  char kind;
  int bits;
  TiffPage::Converter to_float;
  std::optional<DType> dtype;
};

constexpr std::array<StoredType, 11> kTypes{{
    {'u', 8, convert<std::uint8_t>, DType::kUint8},
    {'u', 16, convert<std::uint16_t>, DType::kUint16},
    {'u', 32, convert<std::uint32_t>, DType::kUint32},
    {'u', 64, convert<std::uint64_t>},
    {'i', 8, convert<std::int8_t>},
    {'i', 16, convert<std::int16_t>},
    {'i', 32, convert<std::int32_t>},
    {'i', 64, convert<std::int64_t>},
    {'f', 16, convert<Half>},
    {'f', 32, convert<float>, DType::kFloat32},
    {'f', 64, convert<double>},
}};

template <class T>
T field(Tiff const& tiff, std::uint32_t tag) {
  T value{};
  TIFFGetFieldDefaulted(tiff.get(), tag, &value);
  return value;
}

[[noreturn]] void refuse_damaged(Tiff const& tiff, fs::path const& path) {
  fail(ErrorCode::kIo, "cannot read {} as a TIFF: {}", path.string(),
       tiff.error().empty() ? "its pixels are damaged" : tiff.error());
}

/// How a page's pixels are packed.
struct Packing {
  explicit Packing(Tiff const& tiff)
      : samples(field<std::uint16_t>(tiff, TIFFTAG_SAMPLESPERPIXEL)),
        bits(field<std::uint16_t>(tiff, TIFFTAG_BITSPERSAMPLE)),
        in_planes(field<std::uint16_t>(tiff, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE) {}

  bool has_odd_bits() const { return bits > 8 && bits < 16; }
  /// A second or a fourth sample is opacity.
  int colours() const { return samples < 3 ? 1 : 3; }
  std::size_t interleaved() const { return in_planes ? 1 : samples; }
  std::size_t line_bytes(int columns) const { return (columns * interleaved() * bits + 7) / 8; }

  /// Copies one colour of a line's first `count` pixels. Odd bits become 16.
  void unpack(std::byte const* line, int colour, std::size_t count, std::byte* to) const {
    std::size_t const size = (bits + 7) / 8;
    if (!has_odd_bits() && interleaved() == 1) {
      std::memcpy(to, line, count * size);
      return;
    }
    for (std::size_t i = 0; i < count; ++i, to += size) {
      std::size_t const first = (i * interleaved() + (in_planes ? 0 : colour)) * bits;
      if (!has_odd_bits()) {
        std::memcpy(to, line + first / 8, size);
        continue;
      }
      std::size_t const end = first + bits;
      unsigned word = 0;  // The highest bit comes first, in either byte order.
      for (std::size_t at = first / 8; at * 8 < end; ++at)
        word = word << 8 | std::to_integer<unsigned>(line[at]);
      auto const value = static_cast<std::uint16_t>(word >> (8 - end % 8) % 8 & ((1U << bits) - 1));
      std::memcpy(to, &value, size);
    }
  }

  int samples;
  int bits;
  bool in_planes;
};

void find_type(Tiff const& tiff, TiffPage& page) {
  Packing const packing(tiff);
  constexpr std::string_view kKinds = "?uif?";  // By sample format.
  std::size_t const format = field<std::uint16_t>(tiff, TIFFTAG_SAMPLEFORMAT);
  char const kind = kKinds[std::min(format, kKinds.size() - 1)];
  bool const rgb = field<std::uint16_t>(tiff, TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_RGB;
  bool const opacity = packing.samples == 2 && !rgb;
  if ((packing.samples != 1 && !opacity && (!rgb || packing.samples < 3 || packing.samples > 4)) ||
      !page.set_type(kind, kind == 'u' && packing.has_odd_bits() ? 16 : packing.bits)) {
    fail(ErrorCode::kInvalidArgument,
         "{} has {} samples of {} bits a pixel, but frames must be grey, with real numbers of 8 to "
         "16, 32 or 64 bits",
         page.path->string(), packing.samples, packing.bits);
  }
  page.swapped = TIFFIsByteSwapped(tiff.get()) != 0;
}

std::uint64_t stored_bytes(TiffPage const& page, std::uint64_t rows) {
  return rows * page.format.columns * page.pixel_bytes;
}

bool lies_plainly(Tiff const& tiff, TiffPage const& page) {
  Packing const packing(tiff);
  if (packing.samples > 1 || packing.has_odd_bits() || TIFFIsTiled(tiff.get()) != 0 ||
      field<std::uint16_t>(tiff, TIFFTAG_COMPRESSION) != COMPRESSION_NONE ||
      field<std::uint16_t>(tiff, TIFFTAG_FILLORDER) != FILLORDER_MSB2LSB) {
    return false;
  }
  std::uint64_t const first = TIFFGetStrileOffset(tiff.get(), 0);
  for (int row = 0; row < page.format.rows; row += page.block_rows) {
    if (TIFFGetStrileOffset(tiff.get(), row / page.block_rows) != first + stored_bytes(page, row)) {
      return false;
    }
  }
  return first > 0;
}

void read_colour(Tiff const& tiff, TiffPage const& page, int colour, int first_row, int rows,
                 std::byte* to) {
  Packing const packing(tiff);
  bool const tiled = TIFFIsTiled(tiff.get()) != 0;
  int const plane = packing.in_planes ? colour : 0;
  std::size_t const line_bytes = packing.line_bytes(page.block_columns);
  std::vector<std::byte> block(page.block_rows * line_bytes);
  int const end_row = first_row + rows;
  for (int top = first_row - first_row % page.block_rows; top < end_row; top += page.block_rows) {
    int const bottom = std::min(top + page.block_rows, end_row);
    for (int left = 0; left < page.format.columns; left += page.block_columns) {
      tmsize_t const decoded =
          tiled ? TIFFReadEncodedTile(tiff.get(), TIFFComputeTile(tiff.get(), left, top, 0, plane),
                                      block.data(), std::ssize(block))
                : TIFFReadEncodedStrip(tiff.get(), TIFFComputeStrip(tiff.get(), top, plane),
                                       block.data(), std::ssize(block));
      if (decoded < static_cast<tmsize_t>((bottom - top) * line_bytes)) {
        refuse_damaged(tiff, *page.path);
      }
      for (int row = std::max(top, first_row); row < bottom; ++row) {
        packing.unpack(&block[(row - top) * line_bytes], colour,
                       std::min(page.block_columns, page.format.columns - left),
                       to + stored_bytes(page, row - first_row) + left * page.pixel_bytes);
      }
    }
  }
}

void read_blocks(TiffPage const& page, int first_row, int rows, std::byte* to) {
  Tiff const tiff(*page.path, kReading);
  if (!tiff || TIFFSetSubDirectory(tiff.get(), page.directory) != 1 ||
      (Packing(tiff).bits + 7U) / 8 != page.pixel_bytes) {
    refuse_damaged(tiff, *page.path);
  }
  read_colour(tiff, page, 0, first_row, rows, to);
  for (int colour = 1; colour < Packing(tiff).colours(); ++colour) {
    std::vector<std::byte> other(stored_bytes(page, rows));
    read_colour(tiff, page, colour, first_row, rows, other.data());
    if (std::memcmp(other.data(), to, other.size()) == 0) continue;
    fail(ErrorCode::kInvalidArgument, "{} is in colour, but frames must be grey",
         page.path->string());
  }
}

TiffPage describe_page(Tiff const& tiff, std::shared_ptr<fs::path const> const& path) {
  TiffPage page{.path = path, .directory = TIFFCurrentDirOffset(tiff.get()), .decode = read_blocks};
  find_type(tiff, page);
  std::int64_t const rows = field<std::uint32_t>(tiff, TIFFTAG_IMAGELENGTH);
  std::int64_t const columns = field<std::uint32_t>(tiff, TIFFTAG_IMAGEWIDTH);
  std::int64_t block_rows =
      std::min<std::int64_t>(rows, field<std::uint32_t>(tiff, TIFFTAG_ROWSPERSTRIP));
  std::int64_t block_columns = columns;
  if (TIFFIsTiled(tiff.get()) != 0) {
    block_rows = field<std::uint32_t>(tiff, TIFFTAG_TILELENGTH);
    block_columns = field<std::uint32_t>(tiff, TIFFTAG_TILEWIDTH);
  }
  auto const [least, most] = std::minmax({rows, columns, block_rows, block_columns});
  if (least < 1 || most > kMaxStoredEdge || rows * columns > kMaxTiffPixels ||
      block_rows * block_columns > std::max<std::int64_t>(2 * rows * columns, 1 << 24)) {
    fail(
        ErrorCode::kInvalidArgument,
        "{} has {} x {} pixels in blocks of {} x {}, but the limits are 1 to {} a side, {} in all, "
        "and blocks not much larger than the image",
        path->string(), rows, columns, block_rows, block_columns, kMaxStoredEdge, kMaxTiffPixels);
  }
  page.format.rows = static_cast<int>(rows);
  page.format.columns = static_cast<int>(columns);
  page.block_rows = static_cast<int>(block_rows);
  page.block_columns = static_cast<int>(block_columns);
  if (lies_plainly(tiff, page)) {
    page.offset = TIFFGetStrileOffset(tiff.get(), 0);
    page.block_rows = 1;
  }
  return page;
}

/// ImageJ gives a stack of over 4 GiB one directory, and its number of images in the description.
int images_by_description(Tiff const& tiff) {
  char const* description = nullptr;
  if (TIFFGetField(tiff.get(), TIFFTAG_IMAGEDESCRIPTION, &description) != 1) return 1;
  constexpr std::string_view kKey = "\nimages=";
  std::string_view const text = description;
  std::size_t const at = text.find(kKey);
  if (!text.starts_with("ImageJ=") || at == std::string_view::npos) return 1;
  return leading_number<int>(text.substr(at + kKey.size())).value_or(1);
}

}  // namespace

bool TiffPage::set_type(char kind, int bits) {
  auto const* const type = std::ranges::find_if(
      kTypes, [&](auto const& one) { return one.kind == kind && one.bits == bits; });
  if (type == kTypes.end()) return false;
  format.dtype = type->dtype.value_or(DType::kFloat32);
  pixel_bytes = bits / 8;
  to_float = type->to_float;
  native = type->dtype.has_value();
  is_int16 = kind == 'i' && bits == 16;
  return true;
}

void TiffPage::read(int first_row, int rows, DType dtype, std::byte* pixels) const {
  std::size_t const count = std::size_t{1} * rows * format.columns;
  bool const as_stored = native && dtype == format.dtype;
  std::vector<std::byte> unconverted(as_stored ? 0 : count * pixel_bytes);
  std::byte* const stored = as_stored ? pixels : unconverted.data();
  if (offset) {
    File::open(*path).read(*offset + stored_bytes(*this, first_row), count * pixel_bytes, stored);
    if (swapped) copy_swapped(stored, count, pixel_bytes, stored);
  } else {
    decode(*this, first_row, rows, stored);
  }
  if (!as_stored) to_float(stored, count, pixels);
}

std::vector<TiffPage> read_tiff_pages(fs::path const& path) {
  File::open(path);  // Gives the clearer message for a missing or forbidden file.
  std::error_code error;
  std::uint64_t const size = fs::file_size(path, error);
  if (error) fail(ErrorCode::kIo, "cannot read {}: {}", path.string(), error.message());
  auto const shared_path = std::make_shared<fs::path const>(path);
  std::vector<TiffPage> pages;
  auto const add = [&](TiffPage page) {
    if (page.offset && stored_bytes(page, page.format.rows) > size - std::min(size, *page.offset)) {
      fail(ErrorCode::kIo, "cannot read {}: it is cut short", path.string());
    }
    if (pages.size() == kMaxFrames) {
      fail(ErrorCode::kInvalidArgument, "{} has more than {} pages", path.string(), kMaxFrames);
    }
    pages.push_back(std::move(page));
  };
  Tiff const tiff(path, kReading);
  if (!tiff) refuse_damaged(tiff, path);
  int const images = images_by_description(tiff);
  add(describe_page(tiff, shared_path));
  bool const one_directory = TIFFLastDirectory(tiff.get()) != 0;
  while (one_directory && pages.back().offset && std::ssize(pages) < images) {
    TiffPage next = pages.back();
    *next.offset += stored_bytes(next, next.format.rows);
    add(std::move(next));
  }
  while (TIFFLastDirectory(tiff.get()) == 0) {
    if (TIFFReadDirectory(tiff.get()) != 1) refuse_damaged(tiff, path);
    if ((field<std::uint32_t>(tiff, TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE) != 0) continue;
    add(describe_page(tiff, shared_path));
  }
  return pages;
}

bool file_begins_with(fs::path const& path, std::string_view bytes) {
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return false;
  std::string start(bytes.size(), '?');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return start == bytes;
}

bool is_tiff(fs::path const& path) {
  return std::ranges::any_of(std::array{"II*\0", "MM\0*", "II+\0", "MM\0+"},
                             [&](char const* magic) { return file_begins_with(path, {magic, 4}); });
}

}  // namespace halfturn
