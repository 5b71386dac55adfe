#pragma once

#include <prometheus/histogram.h>
#include <prometheus/metric_family.h>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "pipeline/core/clock.h"

namespace halfturn::server {

/// Thread-safe.
class LatencyHistogram {
 public:
  void observe(Duration latency);
  prometheus::ClientMetric::Histogram counts() const { return seconds_.Collect().histogram; }

 private:
  prometheus::Histogram seconds_{
      {0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0}};
};

/// One scrape. Names get the prefix "halfturn_", and are in base units; a counter's ends in
/// "_total". Label values come from small, bounded sets. Add each series every time, even at 0.
class Metrics {
 public:
  using Labels = std::vector<std::pair<std::string, std::string>>;

  void counter(std::string_view name, std::string_view help, double value,
               Labels const& labels = {});
  void gauge(std::string_view name, std::string_view help, double value, Labels const& labels = {});
  void histogram(std::string_view name, std::string_view help, LatencyHistogram const& histogram);

  /// In Prometheus's text format.
  std::string text() const;

 private:
  prometheus::ClientMetric& add(std::string_view name, std::string_view help,
                                prometheus::MetricType type, Labels const& labels);

  std::vector<prometheus::MetricFamily> families_;
};

}  // namespace halfturn::server
