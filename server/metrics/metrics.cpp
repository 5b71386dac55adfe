#include "server/metrics/metrics.h"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <cmath>

namespace halfturn::server {

void LatencyHistogram::observe(Duration latency) {
  double const seconds = std::max(0.0, std::chrono::duration<double>(latency).count());
  auto const bucket = std::ranges::lower_bound(kBoundsSeconds, seconds) - kBoundsSeconds.begin();
  std::scoped_lock const lock(mutex_);
  ++counts_.buckets.at(bucket);
  counts_.sum_seconds += seconds;
}

LatencyHistogram::Counts LatencyHistogram::counts() const {
  std::scoped_lock const lock(mutex_);
  return counts_;
}

struct Metrics::Families {
  std::vector<prometheus::MetricFamily> list;

  prometheus::ClientMetric& add(std::string_view name, std::string_view help,
                                prometheus::MetricType type, Labels const& labels) {
    auto const full_name = std::string("halfturn_").append(name);
    auto family = std::ranges::find(list, full_name, &prometheus::MetricFamily::name);
    if (family == list.end()) family = list.insert(family, {full_name, std::string(help), type});
    auto& series = family->metric.emplace_back();
    for (auto const& [key, value] : labels) series.label.push_back({key, value});
    return series;
  }
};

Metrics::Metrics() : families_(std::make_unique<Families>()) {}
Metrics::~Metrics() = default;

void Metrics::counter(std::string_view name, std::string_view help, double value,
                      Labels const& labels) {
  families_->add(name, help, prometheus::MetricType::Counter, labels).counter.value = value;
}

void Metrics::gauge(std::string_view name, std::string_view help, double value,
                    Labels const& labels) {
  families_->add(name, help, prometheus::MetricType::Gauge, labels).gauge.value = value;
}

void Metrics::histogram(std::string_view name, std::string_view help,
                        LatencyHistogram const& histogram) {
  auto const& bounds = LatencyHistogram::kBoundsSeconds;
  auto const counts = histogram.counts();
  auto& series = families_->add(name, help, prometheus::MetricType::Histogram, {}).histogram;
  series.sample_sum = counts.sum_seconds;
  for (std::size_t i = 0; i < counts.buckets.size(); ++i) {
    series.sample_count += counts.buckets.at(i);
    series.bucket.push_back({series.sample_count, i < bounds.size() ? bounds.at(i) : INFINITY});
  }
}

std::string Metrics::text() const {
  return prometheus::TextSerializer().Serialize(families_->list);
}

}  // namespace halfturn::server
