#include <fmt/core.h>

#include <chrono>
#include <mutex>

#include "clients/cli/commands.h"
#include "clients/cli/files/inspect_file.h"
#include "clients/cli/interrupt.h"
#include "clients/cli/security.h"
#include "clients/cli/streams/stream_options.h"
#include "clients/cli/streams/stream_survey.h"
#include "pipeline/core/error.h"
#include "pipeline/core/sleep.h"
#include "pipeline/stream/wire/codec.h"
#include "server/log.h"

namespace halfturn::cli {
namespace {

[[noreturn]] void explain_silence(ZmqSourceOptions const& options, bool connected, double seconds) {
  if (connected) {
    fail(ErrorCode::kUnavailable, "the sender at {} sent nothing in {:g} s: start an acquisition",
         options.endpoint, seconds);
  }
  fail(ErrorCode::kUnavailable,
       "no sender that fits --socket {} was at {} for {:g} s. DECTRIS, MAX IV and other PUSH "
       "senders need --socket pull, and senders that connect need --source-bind",
       kReceiverSocketNames.at(static_cast<std::size_t>(options.socket)), options.endpoint,
       seconds);
}

void inspect_stream(Arguments const& arguments) {
  auto const stop = interruption();
  server::set_log_level(Severity::kError);  // What a source would warn of is said below.
  double const seconds = arguments.number("--wait", 0.01, 1e6);
  std::uint64_t const frames = arguments.integer("--frames", 1);
  ZmqSourceOptions options = read_source(arguments, arguments.text("SOURCE"));
  options.curve = read_curve(arguments);
  StreamSurvey survey(options);
  std::mutex mutex;
  auto const enough = [&] {
    return survey.ended() || survey.frames() >= frames ||
           (survey.frames() == 0 && survey.messages() >= frames + 10);
  };
  options.intercept = [&](std::span<Part const> parts) {
    std::scoped_lock const lock(mutex);
    if (!enough()) survey.add(parts);
  };

  auto const source = make_zmq_source(options);
  source->start(survey);  // Being intercepted, it delivers nothing itself.
  fmt::print(stderr, "Listening to {} for up to {:g} s\n", source->status().endpoint, seconds);
  auto const deadline = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  while (sleep_for(std::chrono::milliseconds(20), stop) &&
         std::chrono::steady_clock::now() < deadline) {
    std::scoped_lock const lock(mutex);
    if (enough()) break;
  }
  bool const connected = source->status().connected;
  source->stop();

  if (survey.messages() == 0) {
    throw_if_interrupted();
    explain_silence(options, connected, seconds);
  }
  fmt::print("{}", survey.report());
  if (survey.frames() == 0) {
    std::fflush(stdout);
    fail(ErrorCode::kUnavailable, "none of the {} messages was a frame that halfturn reads",
         survey.messages());
  }
  fmt::print("\n{}", survey.advice());
  if (arguments.has("--curve-key")) fmt::print("Add the same --curve-key and --curve-peer.\n");
}

void run(Arguments const& arguments) {
  std::string const& source = arguments.text("SOURCE");
  if (source.find("://") != std::string::npos) {
    inspect_stream(arguments);
    return;
  }
  for (Option const& option : inspect_command().options) {
    if (option.name.starts_with("--") && arguments.has(option.name)) {
      fail(ErrorCode::kInvalidArgument,
           "{} is for a stream, and {} is no tcp:// or ipc:// endpoint", option.name, source);
    }
  }
  inspect_file(source);
}

}  // namespace

Command inspect_command() {
  Options const own{
      {.name = "SOURCE",
       .help = "A file, a folder of TIFF files, or a stream at tcp://HOST:PORT or ipc://PATH.",
       .required = true},
      {"--frames", "N", "How many of a stream's frames to look at.", "100"},
      {"--wait", "SECONDS", "The longest to wait for them.", "10"}};
  return {
      .name = "inspect",
      .summary = "Say what a file or a stream holds, and print the command that reconstructs it.",
      .details = "Example: halfturn inspect tcp://detector:9999 --socket pull",
      .options = join({own, source_options(), curve_options()}),
      .run = run};
}

}  // namespace halfturn::cli
