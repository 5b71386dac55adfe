#include <algorithm>
#include <chrono>
#include <cmath>
#include <stdexcept>

#include "tests/bench/bench.h"

namespace halfturn::bench {

double median_ms(int repeats, std::function<void()> const& body) {
  body();
  std::vector<double> times;
  for (int i = 0; i < repeats; ++i) {
    auto const start = std::chrono::steady_clock::now();
    body();
    std::chrono::duration<double, std::milli> const took = std::chrono::steady_clock::now() - start;
    times.push_back(took.count());
  }
  return percentile(std::move(times), 0.5);
}

double percentile(std::vector<double> values, double share) {
  if (values.empty()) throw std::runtime_error("nothing was measured");
  std::sort(values.begin(), values.end());
  auto const rank = static_cast<std::size_t>(std::ceil(share * static_cast<double>(values.size())));
  return values[std::clamp<std::size_t>(rank, 1, values.size()) - 1];
}

}  // namespace halfturn::bench
