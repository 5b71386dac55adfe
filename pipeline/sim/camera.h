#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "pipeline/core/dtype.h"

namespace halfturn {

/// The defaults give a perfect camera, apart from rounding to whole counts.
struct CameraOptions {
  DType dtype = DType::kUint16;  ///< uint8, uint16, uint32 or float32.
  double dark_counts = 100;
  double flat_counts = 10000;  ///< With the full beam, the dark level included.
  bool noise = false;          ///< Poisson, one photon a count.
  double vignetting = 0;       ///< How much weaker the beam is in the corners, from 0 to 1.
  /// The spread (one sigma) of column gains that flats do not show, which therefore draw rings.
  double ring_gain = 0;
  double zingers = 0;  ///< The share of the pixels of each frame that read six times the flat.
  /// The length L, in pixels, of the fringes that a short propagation draws at edges. To first
  /// order, transmission T becomes T - L^2 Laplacian(T).
  double fringes = 0;
};

/// Turns attenuation into counts. Counts stop one short of an integer type's largest value, which
/// marks invalid pixels. A frame's noise depends only on the seed and its `serial`, and several
/// threads may make frames at once.
class Camera {
 public:
  /// Throws `kInvalidArgument`, naming the option.
  Camera(int rows, int columns, CameraOptions const& options, std::uint64_t seed);

  void dark(std::uint64_t serial, std::byte* pixels) const;

  /// `beam` is the intensity, with 1 as the full beam.
  void flat(double beam, std::uint64_t serial, std::byte* pixels) const;
  void projection(std::span<float const> line_integrals, double beam, std::uint64_t serial,
                  std::byte* pixels) const;

 private:
  /// Empty `transmission`: the open beam.
  void expose(std::span<float const> transmission, double beam, std::uint64_t serial,
              std::byte* pixels) const;

  int rows_;
  int columns_;
  CameraOptions options_;
  std::uint64_t seed_;
  std::vector<float> row_profile_;
  std::vector<float> flat_profile_;        ///< For each column.
  std::vector<float> projection_profile_;  ///< The same, times the ring gains.
};

}  // namespace halfturn
