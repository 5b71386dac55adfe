#include "server/log.h"

#include <spdlog/sinks/ansicolor_sink.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <algorithm>

namespace halfturn::server {
namespace {

/// Also becomes spdlog's default, to which the sources write.
spdlog::logger& logger() {
  static auto const instance = [] {
    auto made = std::make_shared<spdlog::logger>(
        "halfturn", std::make_shared<spdlog::sinks::ansicolor_stderr_sink_mt>());
    // On a terminal, the line replaces a progress line that may stand there.
    made->set_pattern(isatty(STDERR_FILENO) != 0 ? "\r\x1b[K%T %^%l%$: %v"
                                                 : "%Y-%m-%d %T.%e %l: %v");
    spdlog::set_default_logger(made);
    return made;
  }();
  return *instance;
}

spdlog::level::level_enum level_of(Severity severity) {
  if (severity == Severity::kInfo) return spdlog::level::info;
  return severity == Severity::kWarning ? spdlog::level::warn : spdlog::level::err;
}

}  // namespace

void log(Severity severity, std::string const& message) {
  auto line = message;
  std::ranges::replace_if(line, [](unsigned char c) { return c < ' '; }, ' ');
  logger().log(level_of(severity), spdlog::string_view_t(line));
}

void set_log_level(Severity least) { logger().set_level(level_of(least)); }

}  // namespace halfturn::server
