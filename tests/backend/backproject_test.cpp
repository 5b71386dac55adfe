#include <gmock/gmock.h>

#include "pipeline/compute/ray_bundles.h"
#include "pipeline/core/error.h"
#include "pipeline/recon/direct/direct.h"
#include "tests/backend/kernel_fixture.h"

namespace halfturn::testing {
namespace {

/// Odd sizes, a crop and an axis off the middle.
constexpr Beam kBeam{{3, 5, 75, 53, 1}, 33.37};

class Backproject : public KernelTest {
 protected:
  double error_on(NoiseWindow& window, Grid const& grid, ReconOptions const& options = kOptions,
                  DType dtype = DType::kFloat32, int stride = 1) {
    Buffer const voxels = poisoned(grid.shape, dtype);
    backproject(queue(), window.input(), grid, options, {voxels.data(), dtype});
    return error_of(
        voxels, dtype, grid, [&](Vec3 at) { return window.direct(at, options); }, stride);
  }

  static double limit() { return precision() == DType::kFloat16 ? 1e-3 : 1e-5; }
};
HALFTURN_ON_EVERY_KERNEL(Backproject);

TEST_P(Backproject, Volumes) {
  NoiseWindow window = uneven_window(kBeam, 23);
  EXPECT_LT(error_on(window, kBeam.volume_grid(53)), limit());
  EXPECT_LT(error_on(window, kBeam.volume_grid(64), kOptions, DType::kFloat16, 3), 1e-3);
  EXPECT_LT(error_on(window, kBeam.volume_grid(104), {.circle_mask = false}, DType::kFloat32, 7),
            limit());
}

TEST_P(Backproject, BoxesThatReachPastTheViews) {
  NoiseWindow window = uneven_window(kBeam, 9);
  Grid const volume = kBeam.volume_grid(53);
  for (Box const box : {Box{{13, 7, 11}, {5, 9, 30}}, Box{{-70, 20, 20}, {220, 6, 9}},
                        Box{{70, 25, 0}, {2, 2, 53}}}) {
    EXPECT_LT(error_on(window, volume.part(box)), limit()) << box.first.slice;
  }
}

// Hopper adds views four at a time where enough of them look almost the same way.
TEST_P(Backproject, ViewsThatLieCloseTogether) {
  for (int const views : {90, 401}) {
    NoiseWindow window = uneven_window(kBeam, views);
    Grid const volume = kBeam.volume_grid(53);
    EXPECT_LT(error_on(window, kBeam.volume_grid(104), {.circle_mask = false}, DType::kFloat32, 97),
              limit());
    EXPECT_LT(error_on(window, volume.part(Box{{-70, 20, 20}, {220, 6, 9}})), limit());
    for (int i = 0; i < views; i += 3) window.input().views[i].weight_rad *= -1;
    EXPECT_LT(error_on(window, volume, kOptions, DType::kFloat16, 23), 1e-3);
  }
}

TEST(RayBundles, HoldEachRayOnceBesideOthersThatLookItsWay) {
  for (auto const& [views, places] : {std::pair{128, 128}, {87, 88}, {60, 80}, {5, 20}}) {
    std::vector<Ray> rays;
    for (int i = 0; i < views; ++i) {
      double const angle = std::numbers::pi * (i * 7 % views) / views;
      rays.push_back({&kBeam, {1.0 * i, std::sin(angle), std::cos(angle)}, 1, 1});
    }
    std::vector<Ray> const bundles = in_bundles(rays);
    EXPECT_EQ(bundles.size(), places);
    std::vector<float> weights(views);
    for (std::size_t i = 0; i < bundles.size(); ++i) {
      Affine const& own = bundles[i].column;
      Affine const& first = bundles[i / kBundleViews * kBundleViews].column;
      EXPECT_LE(std::hypot(own.per_row - first.per_row, own.per_column - first.per_column),
                kBundleSpread);
      EXPECT_EQ(bundles[i].pixels, &kBeam);
      weights.at(std::lround(own.origin)) += bundles[i].weight;
    }
    EXPECT_THAT(weights, ::testing::Each(1));
  }
}

TEST_P(Backproject, PlanesOfEveryKind) {
  NoiseWindow window = uneven_window(kBeam, 133);
  std::vector<std::pair<char const*, Plane>> const planes{
      {"level", {{11, 0, 0}, {0, 1, 0}, {0, 0, 1}, 53, 53}},
      {"level, between rows, turned", {{7.3, -5, 20}, {0, 0.8, -0.6}, {0, 0.6, 0.8}, 47, 50}},
      {"level, half outside", {{74.4, 0, 0}, {0, 2.5, 0}, {0, 0, 2.5}, 22, 22}},
      {"upright", {{0, 20.4, 0}, {1, 0, 0}, {0, 0, 1}, 75, 53}},
      {"upright, falling, zoomed", {{80, 3, 9}, {-1, 0, 0}, {0, 0.31, 0.2}, 90, 140}},
      {"upright, coarse", {{0, 0, 26}, {1, 0, 0}, {0, 7, 0}, 75, 8}},
      {"upright, between rows", {{0.4, 20, 0}, {1, 0, 0}, {0, 0, 1}, 75, 53}},
      {"tilted", {{-9.1, 0, 0}, {0.5, 1, 0}, {0.3, 0, 1}, 53, 53}},
      {"steep", {{-9.1, 9, 26}, {0.7, 0.1, -0.7}, {0.7, 0.1, 0.7}, 70, 67}},
      {"tilted, coarse", {{90.1, 0, 0}, {-2.1, 2, 0}, {-1.3, 0, 2}, 27, 27}}};
  for (auto const& [name, plane] : planes) {
    // No tensor cores take part, so a float16 window is exact to float32's rounding too.
    EXPECT_LT(error_on(window, kBeam.volume_grid(53).part(plane), {.circle_mask = false}), 1e-5)
        << name;
    EXPECT_LT(error_on(window, kBeam.volume_grid(53).part(plane), kOptions, DType::kFloat16, 5),
              1e-3)
        << name;
  }
}

TEST_P(Backproject, Nearest) {
  // Whole-number steps at right angles keep every pixel clear of a tie between two columns.
  NoiseWindow window(backend(), queue(), kBeam, precision(), half_turn_rad(2));
  ReconOptions const nearest{.interpolation = Interpolation::kNearest};
  Grid const volume = kBeam.volume_grid(53);
  EXPECT_LT(error_on(window, volume, nearest), 1e-6);
  EXPECT_LT(
      error_on(window, volume.part(Plane{{6.6, 0, 0}, {0, 1, 0}, {0, 0, 1}, 53, 53}), nearest),
      1e-6);
  EXPECT_LT(
      error_on(window, volume.part(Plane{{0.1, 0, 0}, {0.25, 1, 0}, {0.5, 0, 1}, 53, 53}), nearest),
      1e-6);
}

TEST_P(Backproject, NegativeWeightsTakeViewsBackOut) {
  NoiseWindow window = uneven_window(kBeam, 10);
  Grid const volume = kBeam.volume_grid(40);
  FilteredViews const all = window.input();
  FilteredViews expired = all;
  expired.views.resize(3);
  for (WeightedView& view : expired.views) view.weight_rad = -view.weight_rad;
  window.input().views[0].weight_rad = window.input().views[1].weight_rad =
      window.input().views[2].weight_rad = 0;

  for (Grid const& grid : {volume.part(Box{{0, 0, 0}, {9, 40, 40}}),
                           volume.part(Plane{{4, 0, 0}, {0, 1, 0}, {0, 0, 1}, 40, 40}),
                           volume.part(Plane{{4, 0, 0}, {0.2, 1, 0}, {0, 0, 1}, 40, 40})}) {
    Buffer const voxels = poisoned(grid.shape, DType::kFloat32);
    backproject(queue(), all, grid, kOptions, {voxels.data()});
    backproject(queue(), expired, grid, kOptions, {voxels.data(), DType::kFloat32, true});
    EXPECT_LT(error_of(voxels, DType::kFloat32, grid,
                       [&](Vec3 at) { return window.direct(at, kOptions); }),
              limit());
  }
}

TEST_P(Backproject, TinyAndWideDetectors) {
  for (auto const& [rows, columns] : {std::pair{1, 1}, {3, 2}, {17, 127}, {2, 8193}}) {
    Beam const beam{{0, 0, rows, columns, 1}, (columns - 1) / 2.0};
    NoiseWindow window = uneven_window(beam, 5);
    int const edge = std::min(columns, 40);
    Box const corner{{0, (columns - edge) / 2, columns - edge}, {rows, edge, edge}};
    EXPECT_LT(error_on(window, beam.volume_grid(columns).part(corner)), limit()) << columns;
  }
}

TEST_P(Backproject, HugeNumbersOfViews) {
  Beam const beam{{0, 0, 2, 32, 1}, 15.2};
  for (int const views : {2049, 65537}) {
    NoiseWindow window = uneven_window(beam, views);
    for (int const slices : {1, 2}) {
      Grid const grid = beam.volume_grid(32).part(Box{{0, 10, 10}, {slices, 5, 5}});
      EXPECT_LT(error_on(window, grid), limit()) << views;
    }
  }
}

TEST_P(Backproject, NoViewsAndFarPlanesGiveZeros) {
  NoiseWindow window = uneven_window(kBeam, 5);
  FilteredViews const none{kBeam, precision(), {}};
  Grid const volume = kBeam.volume_grid(20);
  for (auto const& [input, grid] :
       {std::pair{none, volume},
        {window.input(), volume.part(Plane{{9e7, 0, 0}, {0.3, 1, 0}, {0, 0, 1}, 20, 20})},
        {window.input(), volume.part(Plane{{4, 9e7, -8e7}, {0.3, 1, 0}, {0, 0, 1}, 20, 20})},
        {window.input(), volume.part(Plane{{4, 9e7, -8e7}, {0, 9e3, 0}, {0, 0, 1}, 20, 20})}}) {
    Buffer const voxels = poisoned(grid.shape, DType::kFloat32);
    backproject(queue(), input, grid, {.circle_mask = false}, {voxels.data()});
    EXPECT_THAT(read_floats(queue(), voxels.data(), DType::kFloat32, 0, grid.shape.count()),
                ::testing::Each(0.0f));
  }
}

TEST_P(Backproject, APlaneThatIsNotFiniteIsRefused) {
  Grid grid = kBeam.volume_grid(4);
  grid.row_step.x = std::nan("");
  EXPECT_THAT([&] { backproject(queue(), {kBeam, precision(), {}}, grid, {}, {}); },
              ::testing::ThrowsMessage<Error>(::testing::HasSubstr("finite")));
}

}  // namespace
}  // namespace halfturn::testing
