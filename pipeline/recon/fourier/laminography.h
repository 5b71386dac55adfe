#pragma once

#include <vector>

#include "pipeline/compute/kernels/fourier/lamino_steps.h"
#include "pipeline/recon/fourier/fourier.h"
#include "pipeline/recon/volume.h"

namespace halfturn {

/// Turns a plan for direct backprojection of leaning rays into one for this method, where that is
/// asked for or quicker, with as many slices at a time as half of the free memory allows.
void plan_laminography(Backend const& backend, Beam const& beam, VolumePlan& plan);

/// Backprojection in laminography through the Fourier slice theorem, in O(n^3 log n), for any
/// angles (Nikitin and others, 2024). A part of `VolumeReconstructor`, whose `run` this is.
class FourierLaminographer {
 public:
  FourierLaminographer(Scratch const& scratch, VolumePlan const& plan);

  /// Slices are made a band at a time, and kept for the calls that go on from this one.
  void run(FilteredViews const& input, int first_slice, ArrayView output);

 private:
  void make_band(FilteredViews const& input, Grid const& band);
  std::vector<LaminoView> take_views(FilteredViews const& input, Grid const& band);
  template <class T>
  void transform_views(FilteredViews const& input, std::vector<LaminoView> const& views);
  template <class T>
  void transform_planes(int views, double aside_a_plane, Extent3 shape);
  template <class T>
  void transform_pillars(Extent3 shape);

  template <class T>
  Planes<T> planes(std::int64_t first = 0) const {
    return {reinterpret_cast<StoredComplex<T>*>(planes_.data()) + first, plane_stride_};
  }

  Queue& queue_;
  VolumePlan plan_;
  FourierSizes sizes_;
  int height_;        ///< Of the images of views, in slices.
  int frequencies_;   ///< Those along the axis that the rows can hold.
  int pass_pillars_;  ///< How many are transformed at a time.
  std::int64_t plane_stride_;
  Array<std::byte> planes_;
  Array<Complex> work_;  ///< An image, a grid or some pillars.
  Array<LaminoLine> lines_;
  Array<float> tables_;
  Array<TileEdge> weights_;

  // The band that `planes_` hold.
  Beam beam_;
  double total_weight_ = 0;  ///< Of the views. Its voxels are stored as their mean.
  int first_slice_ = 0;
  int next_slice_ = 0;
  int end_slice_ = 0;
};

}  // namespace halfturn
