#pragma once

#include <array>
#include <cstdint>

#include "pipeline/compute/kernels/faint_pixels.h"

namespace halfturn {

/// How many frames one launch of the filtering kernels takes.
inline constexpr int kMaxPassFrames = 64;

/// Crop, flat-field correction, binning and minus log. Over `{frames, rows, columns}` of the
/// result.
template <class Raw>
struct Attenuation {
  std::array<void const*, kMaxPassFrames> frames;
  PixelCalibration const* calibration;
  float* attenuation;
  Extent3 shape;
  std::int64_t first_pixel;  ///< The crop's corner within a frame.
  int raw_columns;
  int factor;
  float min_transmission;
  bool marker_pixels;
  FaintPixels<Raw> faint;

  HALFTURN_HD void operator()(Index3 i) const {
    float sum = 0;
    float count = 0;
    if (factor == 1) {
      add(i.slice, first_pixel + std::int64_t{i.row} * raw_columns + i.column, sum, count);
    } else {
      for (int row = i.row * factor; row < (i.row + 1) * factor; ++row) {
        for (int column = i.column * factor; column < (i.column + 1) * factor; ++column) {
          add(i.slice, first_pixel + std::int64_t{row} * raw_columns + column, sum, count);
        }
      }
      sum /= count > 0 ? count : 1;
    }
    sum = sum > min_transmission ? sum : min_transmission;
    sum = sum < 1 / min_transmission ? sum : 1 / min_transmission;
    float const value = -log_of_positive(sum);
    attenuation[shape.offset(i)] = count > 0 ? value : kNoMeasurement;
  }

 private:
  HALFTURN_HD void add(int frame, std::int64_t at, float& sum, float& count) const {
    auto const* pixels = static_cast<Raw const*>(frames[frame]);
    auto const [dark, gain] = calibration[at];
    if (gain <= 0 || !is_measurement(pixels[at], marker_pixels)) return;
    float transmission = (static_cast<float>(pixels[at]) - dark) * gain;
    if (transmission < faint.kFaint) {
      transmission = faint.settle(pixels, at, transmission);
      if (transmission == kNoMeasurement) return;
    }
    sum += transmission;
    count += 1;
  }
};

}  // namespace halfturn
