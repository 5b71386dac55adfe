#include "pipeline/stream/wire/compression.h"

#include <lz4.h>
#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/parallel_for.h>
#include <zstd.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <vector>

#include "pipeline/stream/wire/bitshuffle.h"

namespace halfturn {
namespace {

using enum DiscardReason;

constexpr std::size_t kHeaderBytes = 12;
constexpr std::size_t kLengthBytes = 4;
/// A thread is woken for no less than this.
constexpr std::size_t kTaskBytes = std::size_t{256} << 10;

/// With g++ 12, `std::ranges::copy` from constant bytes moves one at a time.
void copy_bytes(Part from, std::byte* to) { std::copy_n(from.data(), from.size(), to); }

/// How an array is cut up: blocks, of which the last may be short, and then a tail stored as it is.
struct Blocks {
  std::size_t bytes = 0;  ///< Of all blocks together.
  std::size_t block_bytes = 1;

  std::size_t count() const { return (bytes + block_bytes - 1) / block_bytes; }
  std::size_t size(std::size_t i) const { return std::min(block_bytes, bytes - i * block_bytes); }

  void in_parallel(std::function<void(std::size_t begin, std::size_t end)> const& body) const {
    using Range = tbb::blocked_range<std::size_t>;
    tbb::parallel_for(Range(0, count(), kTaskBytes / block_bytes + 1),
                      [&](Range const& range) { body(range.begin(), range.end()); });
  }
};

Blocks default_blocks(bool shuffled, std::size_t plain, std::size_t element_bytes) {
  if (!shuffled) return {plain, kTaskBytes};
  return {plain - plain % (8 * element_bytes),
          std::max<std::size_t>(8192 / element_bytes / 8 * 8, 128) * element_bytes};
}

std::uint64_t read_big_endian(Part bytes) {
  std::uint64_t value = 0;
  for (std::byte const byte : bytes) value = value << 8 | std::to_integer<std::uint64_t>(byte);
  return value;
}

std::string big_endian(std::uint64_t value, std::size_t bytes) {
  std::string text(bytes, '\0');
  for (std::size_t i = bytes; i-- > 0; value >>= 8) text[i] = static_cast<char>(value);
  return text;
}

/// No bare data begins with four zeros, unless it is all tail.
bool has_header(Part stored, Blocks const& blocks, std::size_t plain) {
  if (stored.size() < kHeaderBytes) return false;
  return read_big_endian(stored.first(8)) == plain ||
         (blocks.bytes > 0 && read_big_endian(stored.first(4)) == 0);
}

std::size_t read_block_bytes(Part header, std::size_t plain, bool shuffled,
                             std::size_t element_bytes) {
  if (std::uint64_t const stated = read_big_endian(header.first(8)); stated != plain) {
    reject(kWrongSize, "the compressed pixels hold {} bytes, but the shape and type take {}",
           stated, plain);
  }
  std::size_t const bytes = read_big_endian(header.subspan(8, 4));
  // Blocks of a few bytes would only serve to make the list of them long.
  if (bytes < std::min<std::size_t>(plain, 8) || bytes == 0 ||
      (shuffled && bytes % (8 * element_bytes) != 0)) {
    reject(kMalformed, "compressed blocks cannot have {} bytes", bytes);
  }
  if (shuffled && std::min(bytes, plain) > kMaxShuffledBlockBytes) {
    reject(kTooLarge, "bitshuffle's blocks have {} bytes, and at most {} are read", bytes,
           kMaxShuffledBlockBytes);
  }
  return bytes;
}

/// Takes the blocks off the front of `stored`.
std::vector<Part> take_blocks(Part& stored, std::size_t count) {
  std::vector<Part> found;
  while (found.size() < count) {
    std::size_t const length =
        stored.size() < kLengthBytes ? 0 : read_big_endian(stored.first(kLengthBytes));
    if (length == 0 || length > stored.size() - kLengthBytes) {
      reject(kWrongSize, "the compressed pixels end in block {} of {}", found.size() + 1, count);
    }
    found.push_back(stored.subspan(kLengthBytes, length));
    stored = stored.subspan(kLengthBytes + length);
  }
  return found;
}

bool expand_block(Compression compression, Part block, std::byte* to, std::size_t size) {
  if (compression == Compression::kBitshuffleZstd) {
    thread_local std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> const context(
        ZSTD_createDCtx(), &ZSTD_freeDCtx);
    return ZSTD_decompressDCtx(context.get(), to, size, block.data(), block.size()) == size;
  }
  if (compression == Compression::kLz4 && block.size() == size) {
    copy_bytes(block, to);
    return true;
  }
  return LZ4_decompress_safe(reinterpret_cast<char const*>(block.data()),
                             reinterpret_cast<char*>(to), static_cast<int>(block.size()),
                             static_cast<int>(size)) == static_cast<int>(size);
}

void expand_bare_lz4(Part stored, std::span<std::byte> plain) {
  auto const size = static_cast<int>(plain.size());
  if (LZ4_decompress_safe_partial(reinterpret_cast<char const*>(stored.data()),
                                  reinterpret_cast<char*>(plain.data()),
                                  static_cast<int>(stored.size()), size, size) != size) {
    reject(kMalformed, "the LZ4 data does not decode to {} bytes", size);
  }
}

std::string squeeze_block(Compression compression, Part block) {
  std::string out;
  if (compression == Compression::kBitshuffleZstd) {
    out.resize(ZSTD_compressBound(block.size()));
    out.resize(ZSTD_compress(out.data(), out.size(), block.data(), block.size(), 1));
  } else {
    auto const size = static_cast<int>(block.size());
    out.resize(LZ4_compressBound(size));
    out.resize(LZ4_compress_default(reinterpret_cast<char const*>(block.data()), out.data(), size,
                                    static_cast<int>(out.size())));
  }
  return out;
}

}  // namespace

bool could_hold(Compression compression, std::size_t stored, std::size_t plain) {
  // A byte of LZ4 yields at most 255. Zstandard has no such bound.
  switch (compression) {
    case Compression::kNone:
      return stored == plain;
    case Compression::kBitshuffleZstd:
      return stored > 0;
    default:
      return plain / 256 < stored;
  }
}

void decompress(Compression compression, Part stored, std::size_t element_bytes,
                std::span<std::byte> plain) {
  if (stored.size() > 2 * kMaxFrameBytes - 1 ||
      !could_hold(compression, stored.size(), plain.size())) {
    reject(kWrongSize, "{} bytes cannot hold {} bytes of pixels", stored.size(), plain.size());
  }
  if (compression == Compression::kNone) {
    copy_bytes(stored, plain.data());
    return;
  }
  bool const shuffled = compression != Compression::kLz4;
  // areaDetector sends the whole of its buffer, which has the size of the plain pixels.
  bool const padded = stored.size() == plain.size();
  Blocks blocks = default_blocks(shuffled, plain.size(), element_bytes);
  bool const header = has_header(stored, blocks, plain.size());
  if (header) {
    blocks.block_bytes = read_block_bytes(stored, plain.size(), shuffled, element_bytes);
    stored = stored.subspan(kHeaderBytes);
  } else if (!shuffled) {
    expand_bare_lz4(stored, plain);
    return;
  }

  std::vector<Part> const found = take_blocks(stored, blocks.count());
  std::size_t const tail = plain.size() - blocks.bytes;
  if (stored.size() < tail || (header && !padded && stored.size() > tail)) {
    reject(kWrongSize, "{} bytes follow the compressed blocks instead of {}", stored.size(), tail);
  }
  copy_bytes(stored.first(tail), plain.data() + blocks.bytes);
  blocks.in_parallel([&](std::size_t begin, std::size_t end) {
    std::vector<std::byte> planes(shuffled ? blocks.size(0) : 0);
    for (std::size_t i = begin; i < end; ++i) {
      std::byte* const to = plain.data() + i * blocks.block_bytes;
      if (!expand_block(compression, found[i], shuffled ? planes.data() : to, blocks.size(i))) {
        reject(kMalformed, "compressed block {} of {} is damaged", i + 1, found.size());
      }
      if (shuffled)
        unshuffle_bits(planes.data(), blocks.size(i) / element_bytes, element_bytes, to);
    }
  });
}

std::string compress(Compression compression, Framing framing, Part plain,
                     std::size_t element_bytes) {
  if (compression == Compression::kNone) return std::string(as_text(plain));
  bool const shuffled = compression != Compression::kLz4;
  if (!shuffled && framing == Framing::kBare) return squeeze_block(compression, plain);

  Blocks const blocks = default_blocks(shuffled, plain.size(), element_bytes);
  std::vector<std::string> squeezed(blocks.count());
  blocks.in_parallel([&](std::size_t begin, std::size_t end) {
    std::vector<std::byte> planes(shuffled ? blocks.size(0) : 0);
    for (std::size_t i = begin; i < end; ++i) {
      Part block = plain.subspan(i * blocks.block_bytes, blocks.size(i));
      if (shuffled) {
        shuffle_bits(block.data(), block.size() / element_bytes, element_bytes, planes.data());
        block = Part(planes).first(block.size());
      }
      squeezed[i] = squeeze_block(compression, block);
      if (!shuffled && squeezed[i].size() >= block.size()) squeezed[i] = as_text(block);
    }
  });
  std::string out;
  if (framing == Framing::kWithHeader) {
    out = big_endian(plain.size(), 8) + big_endian(blocks.block_bytes, 4);
  }
  for (std::string const& block : squeezed) {
    out.append(big_endian(block.size(), kLengthBytes)).append(block);
  }
  return out.append(as_text(plain.subspan(blocks.bytes)));
}

}  // namespace halfturn
