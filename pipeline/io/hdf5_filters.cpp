#include "pipeline/io/hdf5_filters.h"

#include <hdf5.h>

#include <algorithm>
#include <array>
#include <memory>

#include "pipeline/core/byte_order.h"

namespace halfturn::hdf5 {
namespace {

constexpr int kLz4 = 32004;
constexpr int kBitshuffle = 32008;

/// Bitshuffle's parameters are two of its version, the element's size, the block's, and the codec.
std::optional<Compression> compression_of(int filter, std::span<unsigned const> parameters) {
  if (filter == kLz4) return Compression::kLz4;
  if (filter != kBitshuffle || parameters.size() < 5 || parameters[2] < 1 || parameters[2] > 8) {
    return std::nullopt;
  }
  if (parameters[4] == 2) return Compression::kBitshuffleLz4;
  if (parameters[4] == 3) return Compression::kBitshuffleZstd;
  return std::nullopt;
}

/// As HDF5 calls a filter: it replaces `buffer` and gives the new size, or 0 for a failure.
template <int Filter>
std::size_t decode(unsigned flags, std::size_t count, unsigned const* parameters,
                   std::size_t stored, std::size_t* room, void** buffer) {
  auto const compression = compression_of(Filter, {parameters, count});
  std::uint64_t bytes = 0;
  if (!compression || (flags & H5Z_FLAG_REVERSE) == 0 || stored < sizeof bytes) return 0;
  Part const chunk(static_cast<std::byte const*>(*buffer), stored);
  copy_swapped(chunk.data(), 1, sizeof bytes, reinterpret_cast<std::byte*>(&bytes));
  if (bytes > UINT32_MAX || !could_hold(*compression, stored, bytes)) return 0;
  std::unique_ptr<void, decltype(&H5free_memory)> plain(H5allocate_memory(bytes, false),
                                                        &H5free_memory);
  if (!plain) return 0;
  try {
    decompress(*compression, chunk, Filter == kBitshuffle ? parameters[2] : 1,
               {static_cast<std::byte*>(plain.get()), bytes});
  } catch (std::exception const&) {
    return 0;
  }
  H5free_memory(std::exchange(*buffer, plain.release()));
  *room = bytes;
  return bytes;
}

}  // namespace

std::optional<Compression> detector_compression(Id dataset) {
  Handle const creation(H5Dget_create_plist(dataset), "read a dataset's layout");
  if (H5Pget_nfilters(creation.id()) != 1) return std::nullopt;
  std::array<unsigned, 8> parameters{};
  std::size_t count = parameters.size();
  int const filter =
      H5Pget_filter2(creation.id(), 0, nullptr, &count, parameters.data(), 0, nullptr, nullptr);
  return compression_of(filter, {parameters.data(), std::min(count, parameters.size())});
}

bool supply_filter(int filter) {
  if (filter != kLz4 && filter != kBitshuffle) return false;
  H5Z_class2_t const ours{.version = H5Z_CLASS_T_VERS,
                          .id = filter,
                          .decoder_present = 1,
                          .name = "halfturn",
                          .filter = filter == kLz4 ? decode<kLz4> : decode<kBitshuffle>};
  return H5Zregister(&ours) >= 0;
}

}  // namespace halfturn::hdf5
