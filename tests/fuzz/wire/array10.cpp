#include "tests/fuzz/harness.h"
#include "tests/fuzz/wire/stream_check.h"

namespace halfturn::fuzz {

std::vector<std::string> seeds() {
  using enum Compression;
  auto const frame = [](std::string const& members, std::size_t bytes) {
    return std::vector{R"({"frame":3,"shape":[2,3],)" + members + "}", std::string(bytes, 'x')};
  };
  return {
      encoded_scan("array-1.0", kNone, DType::kUint8),
      encoded_scan("gigafrost", kNone, DType::kUint8),
      encoded_scan("adzmq", kBitshuffleLz4, DType::kUint16),
      encoded_scan("adzmq-legacy", kLz4, DType::kFloat32),
      encoded_scan("maxiv", kBitshuffleLz4, DType::kUint32),
      stream_of({frame(R"("type":"int64","endianess":"big")", 48),
                 frame(R"("type":"mono12p","htype":["chunk-1.0"])", 9),
                 frame(R"("type":"float16","vectors":[0,1,2,3,4,5,6,7,8,9,10,11])", 12)}),
      stream_of({{"\x08\x07\x10\x02\x18\x03\x20\x0c\x28\x02\x42\x02\x08\x01", "aAbBcCdDeEfF"}})};
}

bool check(std::string_view input) { return check_stream("auto", input); }

}  // namespace halfturn::fuzz
