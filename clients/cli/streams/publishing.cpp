#include "clients/cli/streams/publishing.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdio>

#include "clients/cli/interrupt.h"
#include "clients/cli/progress.h"
#include "clients/cli/security.h"
#include "pipeline/core/error.h"

namespace halfturn::cli {
namespace {

using SteadyClock = std::chrono::steady_clock;

std::string summary(PublishCounts const& counts, SteadyClock::time_point start) {
  double const seconds = std::chrono::duration<double>(SteadyClock::now() - start).count();
  auto const bytes = static_cast<double>(counts.bytes);
  return fmt::format("Sent {} frames, {}, in {:.2f} s: {:.0f} frames/s, {:.3f} GB/s", counts.frames,
                     format_bytes(bytes), seconds, static_cast<double>(counts.frames) / seconds,
                     bytes / seconds * 1e-9);
}

bool send_all(ZmqPublisher& publisher, FrameFeed& feed, SteadyClock::time_point start) {
  if (auto const planned = feed.planned_frames()) {
    ProgressBar bar("Sending", static_cast<std::int64_t>(*planned), "frames");
    return publisher.publish(feed, interruption(), [&](PublishCounts const& counts) {
      bar.update(static_cast<std::int64_t>(counts.frames));
    });
  }
  LiveLine line;
  return publisher.publish(feed, interruption(),
                           [&](PublishCounts const& counts) { line.show(summary(counts, start)); });
}

std::optional<Compression> read_compression(Arguments const& arguments) {
  if (!arguments.has("--compression")) return std::nullopt;
  auto const* name = std::ranges::find(kCompressionNames, arguments.text("--compression"));
  return static_cast<Compression>(name - kCompressionNames.begin());
}

/// The flags with which a daemon gets the labels that the protocol lacks.
std::string labelling_flags(PublisherOptions const& options) {
  using enum Protocol;
  Protocol const protocol = parse_protocol(options.protocol);
  if (protocol == kAdzmq || protocol == kAdzmqLegacy) {
    return " --type-field FrameType --angle-field Angle";
  }
  if (protocol != kGigafrost && protocol != kStdDaq && protocol != kMaxIv) return "";
  auto const& [format, darks, flats, angles] = options.encoding.outline;
  std::string const step =
      angles.size() < 2 ? "DEGREES" : fmt::format("{:.6g}", angles[1] - angles[0]);
  if (protocol == kGigafrost) return " --angle-step " + step;
  return fmt::format(" --angle-step {} --scan-plan '{}{}projections'", step,
                     darks > 0 ? fmt::format("{} darks, ", darks) : "",
                     flats > 0 ? fmt::format("{} flats, ", flats) : "");
}

}  // namespace

Options publishing_options(std::string const& rate) {
  Options const own{
      {.name = "--publish",
       .value = "ENDPOINT",
       .help =
           "Where to send: tcp://HOST:PORT (port 0 picks one) or ipc://PATH. Frames are dealt to "
           "several endpoints in turn.",
       .required = true,
       .repeated = true},
      {.name = "--socket",
       .help = "pub for a daemon with --socket sub, push for one with --socket pull.",
       .fallback = "pub",
       .choices = {kSenderSocketNames.begin(), kSenderSocketNames.end()}},
      {.name = "--connect", .help = "Connect instead of binding, for a daemon with --source-bind."},
      {.name = "--protocol",
       .help = "Whose stream to imitate.",
       .fallback = "array-1.0",
       .choices = {kProtocolNames.begin() + 1, kProtocolNames.end()}},
      {.name = "--compression",
       .help = "Where the protocol has it. Default: bslz4 for DECTRIS, else none.",
       .choices = {kCompressionNames.begin(), kCompressionNames.end()}},
      {.name = "--rate",
       .value = "FRAMES",
       .help = "Frames a second. 0 is as fast as they are taken.",
       .fallback = rate},
      {.name = "--receivers",
       .value = "N",
       .help = "How many receivers to wait for on each endpoint before the first frame.",
       .fallback = "1"},
      {.name = "--lossy",
       .help = "Drop the frames that a slow or absent receiver cannot take, as a detector does, "
               "instead of waiting."},
      {.name = "--scan",
       .value = "N",
       .help = "The scan's number. Default: the time in milliseconds, so each run is a new scan."}};
  return join({own, curve_options()});
}

PublisherOptions read_publishing(Arguments const& arguments) {
  return {
      .endpoints = arguments.texts("--publish"),
      .socket = arguments.text("--socket") == "pub" ? SocketKind::kPubSub : SocketKind::kPushPull,
      .bind = !arguments.has("--connect"),
      .protocol = arguments.text("--protocol"),
      .lossless = !arguments.has("--lossy"),
      .receivers = arguments.integer("--receivers", 0, arguments.has("--connect") ? 1 : 1000),
      .frames_per_second = arguments.number("--rate", 0),
      .curve = read_curve(arguments),
      .encoding = {read_compression(arguments)}};
}

std::int64_t read_scan_number(Arguments const& arguments) {
  if (arguments.has("--scan")) return arguments.large_integer("--scan");
  return std::chrono::system_clock::now().time_since_epoch() / std::chrono::milliseconds(1);
}

void publish(FrameFeed& feed, PublisherOptions const& options) {
  std::stop_token const stop = interruption();
  FrameFormat const format = feed.format();
  ZmqPublisher publisher(options, format);
  fmt::print("Publishing {} x {} {} frames on {}\n", format.rows, format.columns,
             name_of(format.dtype), fmt::join(publisher.endpoints(), " "));
  std::fflush(stdout);
  if (options.receivers > 0) {
    fmt::print(stderr, "Waiting for a receiver, such as: halfturn serve --source {}{}{}{}\n",
               fmt::join(publisher.endpoints(), " "),
               options.socket == SocketKind::kPushPull ? " --socket pull" : "",
               options.bind ? "" : " --source-bind", labelling_flags(options));
  }
  publisher.wait_for_receivers(stop);
  auto const start = SteadyClock::now();
  bool const whole = send_all(publisher, feed, start);
  fmt::print("{}\n", summary(publisher.counts(), start));
  if (!whole && feed.planned_frames()) throw_if_interrupted();
}

}  // namespace halfturn::cli
