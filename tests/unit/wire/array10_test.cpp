#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "pipeline/core/error.h"
#include "pipeline/stream/wire/codec.h"
#include "tests/support/recording_sink.h"
#include "tests/support/wire_delivery.h"

namespace halfturn {
namespace {

using ::testing::HasSubstr;
using testing::RecordingSink;
using enum DiscardReason;

void receive(std::vector<std::string> const& texts, RecordingSink& sink) {
  std::vector<Part> parts;
  parts.reserve(texts.size());
  for (std::string const& text : texts) parts.push_back(std::as_bytes(std::span(text)));
  deliver(make_decoder("auto")->decode(parts), sink);
}

Frame frame_from(std::vector<std::string> const& parts) {
  RecordingSink sink;
  receive(parts, sink);
  if (!sink.discards.empty()) ADD_FAILURE() << sink.discards[0].second;
  return sink.frames.at(0);
}

std::string pixels_of(Frame const& frame) {
  return {reinterpret_cast<char const*>(frame.pixels.get()), frame.header.format.bytes()};
}

/// For 2 x 3 uint16 pixels. A key in `more` wins over an earlier one.
std::string header(std::string const& more = "") {
  return R"({"htype": "array-1.0", "shape": [2, 3], "type": "uint16", "frame": 5)" +
         (more.empty() ? "" : ", " + more) + "}";
}

constexpr char const* kPixels = "aAbBcCdDeEfF";

TEST(Array10, ReadsEveryKey) {
  Frame const frame = frame_from(
      {header(R"("frame_type": "flat", "angle": -150.3, "scan": 7, "unknown": [{}])"), kPixels});
  EXPECT_EQ(frame.header.format, (FrameFormat{2, 3, DType::kUint16}));
  EXPECT_EQ(frame.header.number, 5U);
  EXPECT_EQ(frame.header.type, FrameType::kFlat);
  EXPECT_EQ(frame.header.angle_deg, -150.3);
  EXPECT_EQ(frame.header.scan, 7);
  EXPECT_EQ(pixels_of(frame), kPixels);
}

TEST(Array10, OptionalKeysMayBeAbsentOrNull) {
  Frame const frame = frame_from({R"({"shape": [2, 3], "frame": 1.0, "angle": null})", kPixels});
  EXPECT_EQ(frame.header.format.dtype, DType::kUint16);
  EXPECT_EQ(frame.header.number, 1U);
  EXPECT_FALSE(frame.header.type || frame.header.angle_deg || frame.header.scan);
}

TEST(Array10, KeepsAll64BitsOfTheNumber) {
  EXPECT_EQ(frame_from({header(R"("frame": 18446744073709551615)"), kPixels}).header.number,
            UINT64_MAX);
}

TEST(Array10, SwapsBigEndianPixelsUnderEitherSpelling) {
  EXPECT_EQ(pixels_of(frame_from({header(R"("endianness": "big")"), kPixels})), "AaBbCcDdEeFf");
  EXPECT_EQ(pixels_of(frame_from(
                {header(R"("endianess": "big", "type": "float32", "shape": [1, 3])"), kPixels})),
            "BbAaDdCcFfEe");
}

TEST(Array10, SkipsEmptyParts) {
  EXPECT_EQ(pixels_of(frame_from({header(), "", kPixels, ""})), kPixels);
}

TEST(Array10, ReadsTheFamilysVariants) {
  auto const rows = [](std::string const& more) {
    return frame_from({header(more), kPixels}).header.format.rows;
  };
  EXPECT_EQ(rows(R"("htype": ["array-1.0"])"), 2);
  EXPECT_EQ(rows(R"("ndattr": {}, "encoding": "")"), 2);
  EXPECT_EQ(rows(R"("htype": ["array-1.0"], "ndattr": {})"), 3);
  EXPECT_EQ(rows(R"("htype": "image", "compression": "none", "shape": [1, 2, 3])"), 2);
  EXPECT_EQ(frame_from({header(R"("image_attributes": {"scan_index": 0})"), kPixels}).header.type,
            FrameType::kDark);
}

TEST(Array10, StartsAndEndsAreNotFrames) {
  RecordingSink sink;
  receive({R"({"htype": "halfturn-start-1.0", "scan": 7, "projections": 180})"}, sink);
  receive({R"({"htype": "halfturn-end-1.0", "scan": 7, "last_frame": 179})"}, sink);
  receive({R"({"htype": "header", "msg_number": 1})", "{}"}, sink);
  receive({R"({"htype": "series_end", "msg_number": 2})"}, sink);
  ASSERT_EQ(sink.starts.size(), 2U);
  ASSERT_EQ(sink.ends.size(), 2U);
  EXPECT_EQ(sink.starts[0].scan, 7);
  EXPECT_EQ(sink.starts[0].projections, 180U);
  EXPECT_EQ(sink.ends[0].last_frame, 179U);
  EXPECT_TRUE(sink.frames.empty() && sink.discards.empty());
}

TEST(Array10, SaysWhyAMessageIsDiscarded) {
  struct Case {
    std::vector<std::string> parts;
    DiscardReason reason;
    char const* detail;
  };
  auto const with = [](std::string const& more) {
    return std::vector<std::string>{header(more), kPixels};
  };
  std::vector<Case> const cases{
      {{}, kMalformed, "no JSON object"},
      {{"\xff\x01 oops", kPixels}, kMalformed, "'?? oops'"},
      {{"[1, 2]", kPixels}, kMalformed, "no JSON object"},
      {{std::string(kMaxHeaderBytes + 1, ' ')}, kMalformed, "at most 1048576"},
      {with("\"a\": " + std::string(5000, '[') + std::string(5000, ']')), kMalformed, "32 levels"},
      {{header()}, kMalformed, "no second part"},
      {{header(), ""}, kWrongSize, "0 bytes"},
      {{header(), "aAbBcCdDeEf"}, kWrongSize, "11 bytes of pixels, but 2 x 3 uint16 takes 12"},
      {{header(), "aAbBcCdDeEfFg"}, kWrongSize, "13 bytes"},
      {{header(), kPixels, kPixels}, kUnsupported, "2 parts"},
      {with(R"("shape": [6])"), kMalformed, "\"shape\" is [6]"},
      {with(R"("shape": [0, 3])"), kMalformed, "shape"},
      {with(R"("shape": [-2, -3])"), kMalformed, "shape"},
      {with(R"("shape": [2.5, 3])"), kMalformed, "shape"},
      {with(R"("shape": [2, 1, 3])"), kUnsupported, "one grey image"},
      {with(R"("shape": [4294967296, 4294967296])"), kTooLarge, "65536"},
      {with(R"("shape": [9223372036854775811, 2])"), kTooLarge, "65536"},
      {with(R"("shape": [65536, 65536])"), kTooLarge, "1073741824 bytes"},
      {with(R"("type": "complex64")"), kUnsupported, "\"complex64\""},
      {with(R"("type": "int64")"), kWrongSize, "int64 takes 48"},
      {with(R"("type": 2)"), kMalformed, "a string"},
      {with(R"("frame": null)"), kMalformed, "\"frame\" is missing"},
      {with(R"("frame": -1)"), kMalformed, "\"frame\" is -1"},
      {with(R"("frame": 18446744073709551616)"), kMalformed, "2^64"},
      {with(R"("angle": "1")"), kMalformed, "a number"},
      {with(R"("angle": 1e300)"), kMalformed, "angle"},
      {with(R"("angle": NaN)"), kMalformed, "no JSON object"},
      {with(R"("scan": 9223372036854775808)"), kMalformed, "scan"},
      {with(R"("frame_type": "white")"), kMalformed, "projection, flat or dark"},
      {with(R"("image_attributes": {"scan_index": 3})"), kMalformed, "scan_index"},
      {with(R"("endianness": "middle")"), kMalformed, "little or big"},
      {with(R"("vectors": [1, 2])"), kMalformed, "12 numbers"},
      {with(R"("encoding": "jpeg")"), kUnsupported, "jpeg"},
      {with(R"("encoding": "lz4")"), kMalformed, "does not decode to 12 bytes"},
      {with(R"("htype": ["chunk-1.0"], "cmpr": "s-lzf")"), kUnsupported, "s-lzf"},
      {with(R"("htype": "bsr_m-1.1")"), kUnsupported, "bsr_m-1.1"}};
  for (Case const& wrong : cases) {
    RecordingSink sink;
    receive(wrong.parts, sink);
    ASSERT_EQ(sink.discards.size(), 1U) << wrong.detail;
    EXPECT_EQ(sink.discards[0].first, wrong.reason) << sink.discards[0].second;
    EXPECT_THAT(sink.discards[0].second, HasSubstr(wrong.detail));
  }
}

TEST(Array10, AnUnknownProtocolIsRefused) { EXPECT_THROW(make_decoder("array-2.0"), Error); }

Frame random_frame(std::mt19937_64& random) {
  constexpr std::array kTypes{DType::kUint8, DType::kUint16, DType::kUint32, DType::kFloat32};
  auto const edge = [&] { return static_cast<int>(1 + random() % 9); };
  FrameHeader header{{edge(), edge(), kTypes[random() % 4]}, random() >> random() % 64};
  if (random() % 2 == 0) header.type = static_cast<FrameType>(random() % 3);
  if (random() % 2 == 0) header.angle_deg = std::uniform_real_distribution(-1e6, 1e6)(random);
  if (random() % 2 == 0) header.scan = static_cast<std::int64_t>(random());
  auto const pixels = allocate_pixels(header.format.bytes());
  std::generate_n(pixels.get(), header.format.bytes(),
                  [&] { return static_cast<std::byte>(random()); });
  return {header, pixels};
}

TEST(Array10Property, WhatIsEncodedDecodesToTheSame) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 2000; ++i) {
    Frame const sent = random_frame(random);
    RecordingSink sink;
    deliver(FeedItem(sent), sink);
    deliver(FeedItem(DamagedFrame{sent, static_cast<DamagedFrame::Damage>(i % 3)}), sink);
    ASSERT_EQ(sink.frames.size(), 1U);
    ASSERT_EQ(sink.discards.size(), 1U);
    auto const fields = [](FrameHeader const& h) {
      return std::tie(h.format, h.number, h.type, h.angle_deg, h.scan);
    };
    ASSERT_TRUE(fields(sink.frames[0].header) == fields(sent.header)) << "case " << i;
    ASSERT_EQ(pixels_of(sink.frames[0]), pixels_of(sent));
  }
}

TEST(Array10Property, AMutatedHeaderIsAFittingFrameOrAPrintableDiscard) {
  constexpr std::string_view kAlphabet = "0123456789-+.eE\"\\[]{},: n\xc3\xa9\xff";
  std::mt19937_64 random(2);
  RecordingSink sink;
  constexpr std::size_t kCases = 20000;
  for (std::size_t i = 0; i < kCases; ++i) {
    std::string text = header(R"("frame_type": "dark", "angle": 1.5, "scan": 7)");
    for (auto edits = 1 + random() % 3; edits > 0; --edits) {
      text.replace(random() % text.size(), random() % 3, random() % 4,
                   kAlphabet[random() % kAlphabet.size()]);
    }
    receive({text, kPixels}, sink);
  }
  EXPECT_EQ(sink.frames.size() + sink.discards.size(), kCases);
  EXPECT_GT(sink.frames.size(), kCases / 50);
  for (Frame const& frame : sink.frames) {
    if (frame.header.format.dtype == DType::kFloat32) continue;  // The type has become "int16".
    ASSERT_EQ(pixels_of(frame), kPixels);
  }
  for (auto const& [reason, detail] : sink.discards) {
    ASSERT_LT(detail.size(), 200U);
    ASSERT_TRUE(std::ranges::all_of(detail, [](char c) { return c >= ' ' && c <= '~'; })) << detail;
  }
}

}  // namespace
}  // namespace halfturn
