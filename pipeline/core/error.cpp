#include "pipeline/core/error.h"

#include <array>
#include <cerrno>
#include <system_error>

namespace halfturn {

std::string system_reason() { return std::generic_category().message(errno); }

std::string format_bytes(double bytes) {
  if (bytes < 1024) return fmt::format("{:.0f} B", bytes);
  constexpr std::array kUnits{"KiB", "MiB", "GiB", "TiB", "PiB"};
  std::size_t unit = 0;
  bytes /= 1024;
  for (; bytes >= 1024 && unit + 1 < kUnits.size(); ++unit) bytes /= 1024;
  return fmt::format("{:.2f} {}", bytes, kUnits[unit]);
}

}  // namespace halfturn
