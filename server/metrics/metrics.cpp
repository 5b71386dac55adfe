#include "server/metrics/metrics.h"

#include <prometheus/text_serializer.h>

#include <algorithm>

namespace halfturn::server {

void LatencyHistogram::observe(Duration latency) {
  seconds_.Observe(std::max(0.0, std::chrono::duration<double>(latency).count()));
}

prometheus::ClientMetric& Metrics::add(std::string_view name, std::string_view help,
                                       prometheus::MetricType type, Labels const& labels) {
  auto const full_name = std::string("halfturn_").append(name);
  auto family = std::ranges::find(families_, full_name, &prometheus::MetricFamily::name);
  if (family == families_.end()) {
    family = families_.insert(family, {full_name, std::string(help), type});
  }
  auto& series = family->metric.emplace_back();
  for (auto const& [key, value] : labels) series.label.push_back({key, value});
  return series;
}

void Metrics::counter(std::string_view name, std::string_view help, double value,
                      Labels const& labels) {
  add(name, help, prometheus::MetricType::Counter, labels).counter.value = value;
}

void Metrics::gauge(std::string_view name, std::string_view help, double value,
                    Labels const& labels) {
  add(name, help, prometheus::MetricType::Gauge, labels).gauge.value = value;
}

void Metrics::histogram(std::string_view name, std::string_view help,
                        LatencyHistogram const& histogram) {
  add(name, help, prometheus::MetricType::Histogram, {}).histogram = histogram.counts();
}

std::string Metrics::text() const { return prometheus::TextSerializer().Serialize(families_); }

}  // namespace halfturn::server
