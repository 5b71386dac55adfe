#include "clients/cli/progress.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

namespace halfturn::cli {
namespace {

using Clock = std::chrono::steady_clock;

bool on_terminal() {
  static bool const terminal = isatty(STDERR_FILENO) != 0;
  return terminal;
}

std::size_t terminal_columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 1 ? size.ws_col : 100;
}

std::string format_seconds(double seconds) {
  auto const whole = std::llround(seconds);
  return fmt::format("{}:{:02}", whole / 60, whole % 60);
}

}  // namespace

LiveLine::~LiveLine() {
  if (drawn_.empty()) return;
  if (text_ != drawn_) draw();
  if (on_terminal()) std::fputc('\n', stderr);
}

void LiveLine::show(std::string text) {
  std::scoped_lock const lock(mutex_);
  text_ = std::move(text);
  auto const interval = std::chrono::milliseconds(on_terminal() ? 100 : 2000);
  if (Clock::now() - drawn_at_ >= interval && text_ != drawn_) draw();
}

void LiveLine::print_above(std::string const& line) {
  std::scoped_lock const lock(mutex_);
  bool const in_place = on_terminal() && !drawn_.empty();
  if (in_place) std::fputs("\r\x1b[K", stderr);
  std::puts(line.c_str());
  std::fflush(stdout);
  if (in_place) draw();
}

void LiveLine::draw() {
  if (on_terminal()) {
    // A line that wrapped could not be rewritten.
    auto const shown = std::min(text_.size(), terminal_columns() - 1);
    std::fprintf(stderr, "\r%.*s\x1b[K", static_cast<int>(shown), text_.c_str());
  } else {
    std::fprintf(stderr, "%s\n", text_.c_str());
  }
  drawn_ = text_;
  drawn_at_ = Clock::now();
}

bool print_line(std::string const& line) {
  return std::puts(line.c_str()) >= 0 && std::fflush(stdout) == 0;
}

ProgressBar::ProgressBar(std::string label, std::int64_t total, std::string unit)
    : label_(std::move(label)), total_(std::max<std::int64_t>(total, 1)), unit_(std::move(unit)) {}

void ProgressBar::update(std::int64_t done) {
  constexpr int kCells = 24;
  double const share = std::clamp(static_cast<double>(done) / total_, 0.0, 1.0);
  double const elapsed = std::chrono::duration<double>(Clock::now() - start_).count();
  std::string time;
  if (share >= 1) {
    time = ", took " + format_seconds(elapsed);
  } else if (share > 0) {
    time = ", " + format_seconds(elapsed * (1 - share) / share) + " left";
  }
  line_.show(fmt::format("{} [{:<{}}] {:3.0f}%  {}/{} {}{}", label_,
                         std::string(static_cast<std::size_t>(share * kCells), '#'), kCells,
                         100 * share, done, total_, unit_, time));
}

}  // namespace halfturn::cli
