#pragma once

#include <cstdlib>
#include <numbers>
#include <random>

#include "tests/reference/noise_window.h"
#include "tests/support/backends.h"

namespace halfturn::testing {

/// A backend with one family of kernels: "cuda_warp" and "cuda_none" are what older cards run.
inline std::vector<std::string> kernel_families() {
  std::vector<std::string> names = backend_names();
  if (std::find(names.begin(), names.end(), "cuda") != names.end()) {
    names.insert(names.end(), {"cuda_warp", "cuda_none"});
  }
  return names;
}

/// Runs a test on each family of kernels, in each precision.
class KernelTest : public ::testing::TestWithParam<std::tuple<std::string, DType>> {
 protected:
  KernelTest() {
    std::string const& name = std::get<0>(GetParam());
    bool const older = name.starts_with("cuda_");
    if (older) setenv("HALFTURN_CUDA_TENSOR_CORES", name.substr(5).c_str(), 1);
    backend_ = make_backend(older ? "cuda" : name);
    if (older) unsetenv("HALFTURN_CUDA_TENSOR_CORES");
    queue_ = backend_->make_queue(Priority::kUrgent);
  }

  Backend& backend() { return *backend_; }
  Queue& queue() { return *queue_; }
  static DType precision() { return std::get<1>(GetParam()); }

  /// Views at uneven angles over several turns, in no order, with uneven weights.
  NoiseWindow uneven_window(Beam const& beam, int views) {
    std::mt19937 random(views);
    std::uniform_real_distribution<double> uniform(0, 1);
    std::vector<double> angles(views);
    for (double& angle : angles) angle = 20 * uniform(random) - 10;
    for (int i = 0; i < std::min(views - 1, 4); ++i) angles[i] = i * std::numbers::pi / 2;
    NoiseWindow window(backend(), queue(), beam, precision(), angles);
    for (WeightedView& view : window.input().views) view.weight_rad *= 0.5 + uniform(random);
    return window;
  }

  /// Memory for a result, holding NaN so that a voxel that is not written shows.
  Buffer poisoned(Extent3 shape, DType dtype) {
    std::vector<std::uint8_t> const ones(size_of(dtype) * shape.count(), 0xFF);
    Buffer buffer = backend().allocate(ones.size(), Memory::kDevice);
    queue().copy(buffer.data(), ones.data(), ones.size());
    queue().finish();
    return buffer;
  }

  /// The relative error against `expected(point)` on every `stride`th voxel. Any NaN spoils it.
  template <class Expected>
  double error_of(Buffer const& voxels, DType dtype, Grid const& grid, Expected const& expected,
                  int stride = 1) {
    auto const got = read_floats(queue(), voxels.data(), dtype, 0, grid.shape.count());
    RelativeError error;
    auto const [slices, rows, columns] = grid.shape;
    for (int i = 0; i < std::ssize(got); ++i) {
      if (i % stride != 0 && !std::isnan(got[i])) continue;
      Index3 const at{i / columns / rows, i / columns % rows, i % columns};
      error.add(got[i], expected(grid.part(Box{at, {}}).origin));
    }
    return error.value();
  }

  /// Small pixels bring the results into float16's normal range.
  static constexpr ReconOptions kOptions{.pixel_length = 1e-3};

 private:
  std::shared_ptr<Backend> backend_;
  std::unique_ptr<Queue> queue_;
};

}  // namespace halfturn::testing

#define HALFTURN_ON_EVERY_KERNEL(Fixture)                                                     \
  INSTANTIATE_TEST_SUITE_P(                                                                   \
      On, Fixture,                                                                            \
      ::testing::Combine(::testing::ValuesIn(kernel_families()),                              \
                         ::testing::Values(DType::kFloat16, DType::kFloat32)),                \
      [](auto const& test) {                                                                  \
        return std::get<0>(test.param) + "_" + std::string(name_of(std::get<1>(test.param))); \
      })
