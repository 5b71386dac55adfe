#include "clients/cli/streams/stream_survey.h"

#include <fmt/core.h>

#include <algorithm>

#include "clients/cli/files/stored_scan.h"
#include "pipeline/stream/frame/host_pixels.h"

namespace halfturn::cli {
namespace {

constexpr std::size_t kUnlabelled = 3;

std::string describe(Payload const& payload, FrameFormat const& format) {
  std::string text;
  std::string_view const sent = kWireTypeNames.at(static_cast<std::size_t>(payload.type));
  if (sent != name_of(format.dtype)) text += fmt::format(", sent as {}", sent);
  if (payload.big_endian) text += ", big-endian";
  if (payload.compression != Compression::kNone) {
    text += fmt::format(
        ", compressed by {} to {:.1f}%",
        kCompressionNames.at(static_cast<std::size_t>(payload.compression)),
        100.0 * static_cast<double>(payload.bytes.size()) / static_cast<double>(format.bytes()));
  }
  return text;
}

}  // namespace

StreamSurvey::StreamSurvey(ZmqSourceOptions const& source)
    : source_(source), decoder_(make_decoder(source.protocol, source.fields)) {}

void StreamSurvey::guess_fields(Part header) {
  LabelFields const guess = guess_label_fields(header);
  auto const take = [&](std::string& field, std::string const& name) {
    if (!field.empty() || name.empty()) return;
    field = name;
    guessed_ = true;
    decoder_ = make_decoder(source_.protocol, source_.fields);
  };
  take(source_.fields.type, guess.type);
  take(source_.fields.angle, guess.angle);
}

void StreamSurvey::add(std::span<Part const> parts) {
  ++messages_;
  if (!parts.empty()) guess_fields(parts.front());
  Decoded const message = decoder_->decode(parts);
  if (!std::holds_alternative<Rejection>(message) && frames() == 0)
    protocol_ = decoder_->protocol();
  if (auto const* frame = std::get_if<WireFrame>(&message)) {
    encoding_ = describe(frame->payload, frame->header.format);
    std::string_view const first = as_text(parts.front());
    if (header_.empty() && first.starts_with('{')) {
      header_ = excerpt(first.substr(0, first.rfind('}') + 1), 2000);
    }
  }
  deliver(message, *this);
}

std::shared_ptr<std::byte> StreamSurvey::acquire(FrameHeader const& header) {
  return allocate_pixels(header.format.bytes());
}

void StreamSurvey::submit(Frame frame) {
  FrameHeader const& header = frame.header;
  if (!first_ || (!header.is_reference() && !has_projections())) first_ = header;
  if (!header.is_reference() || !has_projections()) last_ = header;
  ++counts_.at(header.type ? static_cast<std::size_t>(*header.type) : kUnlabelled);
}

void StreamSurvey::discard(DiscardReason reason, std::string_view detail) {
  ++unreadable_;
  cause_ = fmt::format("{}: {}", name_of(reason), detail);
}

std::string StreamSurvey::angles() const {
  if (!has_projections()) return "no projection has come";
  if (last_.angle_deg) {
    return fmt::format("{:.6g} to {:.6g} degrees{}", first_->angle_deg.value_or(*last_.angle_deg),
                       *last_.angle_deg, last_.vectors ? ", with vectors" : "");
  }
  if (last_.vectors) return "in each frame's vectors";
  if (!start_ || !start_->angles) return "none";
  return fmt::format("planned from {:.6g} in steps of {:.6g} degrees", start_->angles->start_deg,
                     start_->angles->step_deg);
}

std::string StreamSurvey::report() const {
  std::string text;
  auto const line = [&](std::string_view name, std::string const& value) {
    if (!value.empty()) text += fmt::format("{:<12}{}\n", name, value);
  };
  if (protocol_ != Protocol::kAuto) {
    line("Protocol", std::string(kProtocolNames.at(static_cast<std::size_t>(protocol_))));
  }
  if (first_) {
    line("Frames", fmt::format("{} rows x {} columns of {}{}", last_.format.rows,
                               last_.format.columns, name_of(last_.format.dtype), encoding_));
    line("Seen", counts_[kUnlabelled] == frames()
                     ? fmt::format("{} frames without a type", frames())
                     : fmt::format("{} darks, {} flats, {} projections", counts_[2], counts_[1],
                                   counts_[0] + counts_[kUnlabelled]));
    line("Numbers", fmt::format("{} to {}", first_->number, last_.number));
    line("Angles", angles());
  }
  if (start_) {
    if (start_->projections.value_or(0) > 0) {
      line("Planned", fmt::format("{} frames", *start_->projections));
    }
    for (auto const& [name, value] : start_->settings)
      line("States", fmt::format("{} {}", name, value));
  }
  line("Header", header_);
  if (unreadable_ > 0) {
    line("Unreadable",
         fmt::format("{} of {} messages, the last {}", unreadable_, messages_, cause_));
  }
  return text;
}

std::string StreamSurvey::advice() const {
  std::string command = "halfturn serve --source " + shell_word(source_.endpoint);
  std::string notes;
  auto const flag = [&](std::string_view name, std::string const& value) {
    if (!value.empty()) command += fmt::format(" {} {}", name, shell_word(value));
  };
  if (source_.socket != SocketKind::kPubSub) {
    flag("--socket",
         std::string(kReceiverSocketNames.at(static_cast<std::size_t>(source_.socket))));
  }
  if (source_.bind) command += " --source-bind";
  if (source_.protocol != "auto") flag("--protocol", source_.protocol);
  flag("--type-field", source_.fields.type);
  flag("--angle-field", source_.fields.angle);
  if (guessed_) notes += "The fields are a guess from their names and values: check them above.\n";
  if (counts_[kUnlabelled] == frames()) {
    command += " --scan-plan 'N darks, M flats, projections'";
    notes +=
        "Fill in N and M. Without darks and flats in the stream, give --flat-file-name instead of "
        "the plan.\n";
  } else if (counts_[static_cast<std::size_t>(FrameType::kFlat)] == 0) {
    notes += "No flats came. If they went by before, retake them or give --flat-file-name.\n";
  }
  if (angles() == "none") {
    command += " --angle-step DEGREES";
    notes += "Fill in the step between projections, or give --angle-table instead.\n";
  }
  if (source_.socket == SocketKind::kPushPull) {
    notes +=
        "A PULL socket takes its frames away from any other receiver, such as a file writer.\n";
  }
  return fmt::format("To reconstruct it:\n  {}\n{}", command, notes);
}

}  // namespace halfturn::cli
