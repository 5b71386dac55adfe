#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "pipeline/core/clock.h"

namespace halfturn::server {

/// Thread-safe.
class LatencyHistogram {
 public:
  static constexpr std::array kBoundsSeconds{0.001, 0.0025, 0.005, 0.01, 0.025, 0.05,
                                             0.1,   0.25,   0.5,   1.0,  2.5,   10.0};

  struct Counts {
    std::array<std::uint64_t, kBoundsSeconds.size() + 1> buckets{};  ///< Not cumulative.
    double sum_seconds = 0;
  };

  void observe(Duration latency);
  Counts counts() const;

 private:
  mutable std::mutex mutex_;
  Counts counts_;
};

/// One scrape. Names get the prefix "halfturn_", and are in base units; a counter's ends in
/// "_total". Label values come from small, bounded sets. Add each series every time, even at 0.
class Metrics {
 public:
  using Labels = std::vector<std::pair<std::string, std::string>>;

  Metrics();
  ~Metrics();

  void counter(std::string_view name, std::string_view help, double value,
               Labels const& labels = {});
  void gauge(std::string_view name, std::string_view help, double value, Labels const& labels = {});
  void histogram(std::string_view name, std::string_view help, LatencyHistogram const& histogram);

  /// In Prometheus's text format.
  std::string text() const;

 private:
  struct Families;
  std::unique_ptr<Families> families_;
};

}  // namespace halfturn::server
