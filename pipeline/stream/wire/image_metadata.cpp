// std_daq's `ImageMetadata`. All that we need of it is numbers at its top level, which is too
// little for `pipeline/` to depend on protobuf.

#include <map>

#include "pipeline/stream/wire/array10.h"

namespace halfturn {
namespace {

using enum DiscardReason;

enum Number { kImageId = 1, kHeight = 2, kWidth = 3, kDtype = 5, kCompression = 7, kNumbers = 8 };

[[noreturn]] void refuse() {
  reject(kMalformed, "the first part begins like std_daq's ImageMetadata, but is none");
}

std::uint64_t take_varint(Part& bytes) {
  std::uint64_t value = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    auto const byte = std::to_integer<std::uint64_t>(bytes.front());
    bytes = bytes.subspan(1);
    value |= (byte & 0x7F) << shift;
    if (byte < 0x80) return value;
  }
  refuse();
}

std::array<std::uint64_t, kNumbers> read_numbers(Part bytes) {
  std::array<std::uint64_t, kNumbers> numbers{};
  while (!bytes.empty()) {
    std::uint64_t const key = take_varint(bytes);
    std::uint64_t const encoding = key % 8;
    if (encoding == 0) {
      std::uint64_t const value = take_varint(bytes);
      if (key / 8 < numbers.size()) numbers[key / 8] = value;
      continue;
    }
    if (encoding != 1 && encoding != 2 && encoding != 5) refuse();
    std::uint64_t const fixed = encoding == 1 ? 8 : 4;
    std::uint64_t const skipped = encoding == 2 ? take_varint(bytes) : fixed;
    if (skipped > bytes.size()) refuse();
    bytes = bytes.subspan(skipped);
  }
  return numbers;
}

WireType type_of(std::uint64_t code) {
  using enum WireType;
  static std::map<std::uint64_t, WireType> const types{
      {1, kUint8},  {2, kUint16}, {4, kUint32},   {8, kUint64},   {11, kInt8},   {12, kInt16},
      {14, kInt32}, {18, kInt64}, {22, kFloat16}, {24, kFloat32}, {28, kFloat64}};
  auto const found = types.find(code);
  if (found == types.end()) {
    reject(kUnsupported, "std_daq's pixel type {} is not known", code);
  }
  return found->second;
}

}  // namespace

bool is_image_metadata(Part first) {
  // An id of 0 is left out.
  return !first.empty() &&
         (first.front() == std::byte{kImageId * 8} || first.front() == std::byte{kHeight * 8});
}

WireFrame read_image_metadata(Part first, std::span<Part const> rest) {
  auto const numbers = read_numbers(first);
  if (rest.size() != 1) refuse();
  if (numbers[kCompression] > 1) {
    reject(kUnsupported, "of std_daq's compressions, only bitshuffle with LZ4 is read");
  }
  WireFrame frame{.header = {.number = numbers[kImageId]},
                  .payload = {rest.front(), type_of(numbers[kDtype])}};
  if (numbers[kCompression] == 1) frame.payload.compression = Compression::kBitshuffleLz4;
  frame.header.format = frame.payload.format(numbers[kHeight], numbers[kWidth], numbers[kImageId]);
  return frame;
}

}  // namespace halfturn
