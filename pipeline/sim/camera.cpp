#include "pipeline/sim/camera.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "pipeline/core/error.h"
#include "pipeline/core/raw_type.h"

namespace halfturn {
namespace {

/// SplitMix64. The standard engines take longer to seed than a small frame takes to make.
class Random {
 public:
  Random(std::uint64_t seed, std::uint64_t stream) : state_(mix(mix(seed) + stream)) {}

  std::uint64_t bits() { return mix(state_ += 0x9E3779B97F4A7C15U); }

  /// In (0, 1).
  double uniform() { return (static_cast<double>(bits() >> 12) + 0.5) * 0x1p-52; }

  /// The sum of 48 coin flips and a uniform number, scaled: normal to about 1% within 3 sigma, with
  /// tails that reach 7, for one draw.
  float normal() {
    std::uint64_t const draw = bits();
    auto const heads = static_cast<float>(std::popcount(draw >> 16));
    auto const fraction = static_cast<float>(draw & 0xFFFFU) * 0x1p-16f;
    return (heads + fraction - 24.5f) * 0.287678f;  // 1 / sqrt(48 / 4 + 1 / 12)
  }

  /// Exact for small means, and normal where the two cannot be told apart.
  float poisson(float mean) {
    if (mean >= 50) return std::max(0.0f, mean + std::sqrt(mean) * normal());
    double term = std::exp(-static_cast<double>(mean));
    int count = 0;
    double left = uniform() - term;
    while (left > 0 && term > 0) {
      term *= static_cast<double>(mean) / ++count;
      left -= term;
    }
    return static_cast<float>(count);
  }

 private:
  static std::uint64_t mix(std::uint64_t z) {
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9U;
    z = (z ^ z >> 27) * 0x94D049BB133111EBU;
    return z ^ z >> 31;
  }

  std::uint64_t state_;
};

float largest_count(DType dtype) {
  if (dtype == DType::kUint8) return 254;
  if (dtype == DType::kUint16) return 65534;
  return dtype == DType::kUint32 ? 2.0e9f : std::numeric_limits<float>::max();
}

template <class T>
void store_rounded(std::span<float const> counts, float largest, std::byte* pixels) {
  for (std::size_t i = 0; i < counts.size(); ++i) {
    float const shifted = std::min(counts[i], largest) + 0.5f;  // Never negative.
    auto const value = static_cast<T>(static_cast<std::int32_t>(shifted));
    std::memcpy(pixels + i * sizeof(T), &value, sizeof(T));
  }
}

void store(std::span<float const> counts, DType dtype, std::byte* pixels) {
  if (dtype == DType::kFloat32) {
    std::memcpy(pixels, counts.data(), counts.size_bytes());
    return;
  }
  with_raw_type(dtype, [&]<class T>(T) { store_rounded<T>(counts, largest_count(dtype), pixels); });
}

/// A parabola that is 1 in the middle and `edge` at both ends.
std::vector<float> profile(int count, double edge) {
  std::vector<float> values(count);
  for (int i = 0; i < count; ++i) {
    double const place = (2.0 * i + 1) / count - 1;
    values[i] = static_cast<float>(1 - (1 - edge) * place * place);
  }
  return values;
}

std::vector<float> propagated(std::vector<float> const& transmission, int rows, int columns,
                              double length) {
  auto const at = [&](int row, int column) {
    return transmission[std::int64_t{std::clamp(row, 0, rows - 1)} * columns +
                        std::clamp(column, 0, columns - 1)];
  };
  auto const strength = static_cast<float>(length * length);
  std::vector<float> intensity;
  intensity.reserve(transmission.size());
  for (int r = 0; r < rows; ++r) {
    for (int c = 0; c < columns; ++c) {
      float const laplacian =
          at(r - 1, c) + at(r + 1, c) + at(r, c - 1) + at(r, c + 1) - 4 * at(r, c);
      intensity.push_back(std::max(0.0f, at(r, c) - strength * laplacian));
    }
  }
  return intensity;
}

void validate(int rows, int columns, CameraOptions const& options) {
  require(rows > 0 && columns > 0, "rows and columns must be at least 1");
  require(options.dtype != DType::kFloat16, "pixels are uint8, uint16, uint32 or float32");
  require(options.dark_counts >= 0, "dark counts must not be negative");
  require(options.flat_counts > options.dark_counts, "flat counts must exceed dark counts");
  require(options.vignetting >= 0 && options.vignetting < 1,
          "vignetting must be from 0 to below 1");
  require(options.ring_gain >= 0 && options.ring_gain <= 1, "ring gain must be from 0 to 1");
  require(options.zingers >= 0 && options.zingers <= 1, "zingers must be from 0 to 1");
  require(options.fringes >= 0 && options.fringes <= 100, "fringes must be from 0 to 100");
  if (options.flat_counts > largest_count(options.dtype)) {
    fail(ErrorCode::kInvalidArgument, "flat counts of {} do not fit {} pixels", options.flat_counts,
         name_of(options.dtype));
  }
}

}  // namespace

Camera::Camera(int rows, int columns, CameraOptions const& options, std::uint64_t seed)
    : rows_(rows), columns_(columns), options_(options), seed_(seed) {
  validate(rows, columns, options);
  double const edge = std::sqrt(1 - options.vignetting);
  row_profile_ = profile(rows, edge);
  flat_profile_ = profile(columns, edge);
  projection_profile_ = flat_profile_;
  Random random(~seed, 0);
  for (float& gain : projection_profile_) {
    gain *= std::max(0.0f, 1 + static_cast<float>(options.ring_gain) * random.normal());
  }
}

void Camera::dark(std::uint64_t serial, std::byte* pixels) const { expose({}, 0, serial, pixels); }

void Camera::flat(double beam, std::uint64_t serial, std::byte* pixels) const {
  expose({}, beam, serial, pixels);
}

void Camera::projection(std::span<float const> line_integrals, double beam, std::uint64_t serial,
                        std::byte* pixels) const {
  if (std::ssize(line_integrals) != std::int64_t{rows_} * columns_) {
    fail(ErrorCode::kInvalidArgument, "{} values are no projection of {} x {} pixels",
         line_integrals.size(), rows_, columns_);
  }
  std::vector<float> passed(line_integrals.size());
  std::ranges::transform(line_integrals, passed.begin(), [](float sum) { return std::exp(-sum); });
  if (options_.fringes > 0) passed = propagated(passed, rows_, columns_, options_.fringes);
  expose(passed, beam, serial, pixels);
}

void Camera::expose(std::span<float const> transmission, double beam, std::uint64_t serial,
                    std::byte* pixels) const {
  Random random(seed_, serial);
  auto const dark = static_cast<float>(options_.dark_counts);
  auto const full = static_cast<float>(beam * (options_.flat_counts - options_.dark_counts));
  auto const zinger = static_cast<float>(6 * options_.flat_counts);
  auto const pixels_to_next_zinger = [&] {
    if (options_.zingers <= 0) return std::numeric_limits<double>::infinity();
    return std::floor(std::log(random.uniform()) / std::log1p(-options_.zingers));
  };
  std::vector<float> const& gains = transmission.empty() ? flat_profile_ : projection_profile_;
  std::vector<float> counts(columns_);
  double next_zinger = pixels_to_next_zinger();
  for (int row = 0; row < rows_; ++row) {
    std::int64_t const first = std::int64_t{row} * columns_;
    for (int column = 0; column < columns_; ++column) {
      float const passed = transmission.empty() ? 1 : transmission[first + column];
      counts[column] = dark + full * row_profile_[row] * gains[column] * passed;
    }
    if (options_.noise) {
      for (float& count : counts) count = random.poisson(count);
    }
    while (next_zinger < columns_) {
      counts[static_cast<std::size_t>(next_zinger)] = zinger;
      next_zinger += 1 + pixels_to_next_zinger();
    }
    next_zinger -= columns_;
    store(counts, options_.dtype, pixels + first * size_of(options_.dtype));
  }
}

}  // namespace halfturn
