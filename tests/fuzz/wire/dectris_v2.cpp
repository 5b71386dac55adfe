#include "tests/fuzz/harness.h"
#include "tests/fuzz/wire/stream_check.h"

namespace halfturn::fuzz {

std::vector<std::string> seeds() {
  using enum Compression;
  // In a map of indefinite length: a mask of 1 x 2, and a step in half precision.
  std::string const start =
      "\xbf"
      "dtype"
      "estart"
      "jpixel_mask\xa1"
      "ax\xd8\x28\x82\x82\x01\x02\xd8\x46\x48maskmask"
      "jgoniometer\xa1"
      "cphi\xa2iincrement\xf9\x3c\x01"
      "estart\x38\x20\xff";
  std::string const image =
      "\xa3"
      "dtypeeimagehimage_id\x01"
      "ddata\xa1"
      "ax\xd8\x28\x82\x82\x01\x02\xd8\x4d\x44"
      "aAbB";
  return {encoded_scan("dectris-v2", kBitshuffleLz4, DType::kUint32),
          encoded_scan("dectris-v2", kBitshuffleZstd, DType::kUint16),
          encoded_scan("dectris-v2", kLz4, DType::kUint8), stream_of({{start}, {image}})};
}

bool check(std::string_view input) { return check_stream("dectris-v2", input); }

}  // namespace halfturn::fuzz
