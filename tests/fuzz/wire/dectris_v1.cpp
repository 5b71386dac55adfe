#include "tests/fuzz/harness.h"
#include "tests/fuzz/wire/stream_check.h"

namespace halfturn::fuzz {

std::vector<std::string> seeds() {
  using enum Compression;
  std::string const mask = R"({"htype":"dpixelmask-1.0","shape":[2,1],"type":"uint32"})";
  return {encoded_scan("dectris-v1", kBitshuffleLz4, DType::kUint16),
          encoded_scan("dectris-v1", kLz4, DType::kUint8),
          stream_of({{R"({"htype":"dheader-1.0","header_detail":"all","series":1})",
                      R"({"pixel_mask_applied":0,"omega_increment":1,"omega_start":2})", "{}", "-",
                      mask, "maskmask", "{}", "-", R"({"frame_type":"projection"})"},
                     {R"({"htype":"dimage-1.0","series":1,"frame":0})",
                      R"({"encoding":">","shape":[2,1],"type":"uint16"})", "aAbB", "{}"}})};
}

bool check(std::string_view input) { return check_stream("dectris-v1", input); }

}  // namespace halfturn::fuzz
