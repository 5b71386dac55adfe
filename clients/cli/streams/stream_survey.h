#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "pipeline/stream/transport/zmq_source.h"

namespace halfturn::cli {

/// What the messages of a stream show of it. One thread uses it at a time.
class StreamSurvey final : public FrameSink {
 public:
  explicit StreamSurvey(ZmqSourceOptions const& source);

  void add(std::span<Part const> parts);

  std::uint64_t messages() const { return messages_; }
  std::uint64_t frames() const { return counts_[0] + counts_[1] + counts_[2] + counts_[3]; }
  bool has_projections() const { return counts_[0] + counts_[3] > 0; }
  bool ended() const { return ended_; }

  /// Lines for a user.
  std::string report() const;
  /// The command that would reconstruct the stream, and what a user has to fill in.
  std::string advice() const;

 private:
  std::shared_ptr<std::byte> acquire(FrameHeader const& header) override;
  void submit(Frame frame) override;
  void discard(DiscardReason reason, std::string_view detail) override;
  void start_scan(ScanStart const& start) override { start_ = start; }
  void end_scan(ScanEnd const& /*end*/) override { ended_ = has_projections(); }

  void guess_fields(Part header);
  std::string angles() const;

  ZmqSourceOptions source_;
  std::unique_ptr<Decoder> decoder_;
  std::uint64_t messages_ = 0;
  Protocol protocol_ = Protocol::kAuto;
  std::string header_;  ///< Of the first frame, if it is text.
  std::string encoding_;
  std::array<std::uint64_t, 4> counts_{};  ///< By type, and then those without one.
  std::optional<FrameHeader> first_;  ///< Of the projections once there are any, as is `last_`.
  FrameHeader last_;
  std::optional<ScanStart> start_;
  bool ended_ = false;
  bool guessed_ = false;
  std::uint64_t unreadable_ = 0;
  std::string cause_;
};

}  // namespace halfturn::cli
