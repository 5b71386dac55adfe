#pragma once

#include <chrono>
#include <cstdint>
#include <mutex>
#include <string>

namespace halfturn::cli {

/// A line of standard error that is rewritten in place on a terminal. In a pipe or a log it is a
/// new line every few seconds. Thread-safe, and cheap to call often.
class LiveLine {
 public:
  LiveLine() = default;
  LiveLine(LiveLine const&) = delete;
  LiveLine& operator=(LiveLine const&) = delete;
  /// Leaves the latest text standing, if any was shown.
  ~LiveLine();

  void show(std::string text);

  /// Prints a lasting line on standard output, above the live one.
  void print_above(std::string const& line);

 private:
  void draw();

  std::mutex mutex_;
  std::chrono::steady_clock::time_point drawn_at_ = std::chrono::steady_clock::now();
  std::string text_;
  std::string drawn_;
};

/// Prints a line of standard output at once, for a script that is following it. False where nobody
/// reads any more.
bool print_line(std::string const& line);

/// Shows how far long work has come, and the time left. Work that ends quickly shows nothing.
class ProgressBar {
 public:
  /// `unit` is a plural, such as "slices".
  ProgressBar(std::string label, std::int64_t total, std::string unit);

  /// Safe from any thread.
  void update(std::int64_t done);

 private:
  std::string label_;
  std::int64_t total_;
  std::string unit_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  LiveLine line_;
};

}  // namespace halfturn::cli
