// Backprojection along rays that are not level, against float64.

#include "pipeline/compute/kernels/general_rays.h"

#include <gmock/gmock.h>

#include "pipeline/compute/kernels/storage_type.h"
#include "pipeline/compute/lowering.h"
#include "pipeline/core/error.h"
#include "pipeline/recon/direct/direct.h"
#include "tests/backend/kernel_fixture.h"

namespace halfturn::testing {
namespace {

// Odd sizes, a crop, and an axis and a central ray off the middle.
constexpr Sampling kCrop{3, 5, 45, 53, 1};
constexpr Geometry kWideCone{
    .cone = true, .central_row = 21.3, .pixel = 2.5, .source_to_axis = 80, .axis_to_detector = 120};
constexpr Beam kCone{kCrop, 33.37, kWideCone};
constexpr Beam kLamino{kCrop, 29.6, {.central_row = 26.2, .lamino_rad = 0.5}};
constexpr Beam kTilted = [] {
  Beam beam = kCone;
  beam.geometry.roll_rad = 0.05;
  beam.geometry.tilt_rad = -0.3;
  beam.geometry.yaw_rad = 0.2;
  return beam;
}();
constexpr std::array kBeams{kCone, kLamino, kTilted};

class General : public KernelTest {
 protected:
  /// A job for the backend, and what its contract says of each voxel.
  struct Job {
    NoiseWindow& window;
    Interpolation interpolation = Interpolation::kLinear;
    double mask_radius = 24.3;
    bool distance_weighted = true;

    std::vector<PosedView> views() const {
      std::vector<PosedView> posed;
      for (WeightedView const& view : window.input().views) {
        posed.push_back(
            {view.pixels, window.input().beam.world_to_pixel(view.pose()), view.weight_rad});
      }
      return posed;
    }

    double expected(std::span<PosedView const> posed, Vec3 at) const {
      double sum = 0;
      for (std::size_t v = 0; v < posed.size() && std::hypot(at.x, at.y) <= mask_radius; ++v) {
        auto const term = [&](std::size_t i) {
          auto const& m = posed[v].world_to_pixel.rows.at(i);
          return m[0] * at.x + m[1] * at.y + m[2] * at.z + m[3];
        };
        double const w = term(2);
        if (w < kLeastDepth) continue;
        sum += posed[v].weight * window.sample(v, term(1) / w, term(0) / w, interpolation) /
               (distance_weighted ? w * w : 1);
      }
      return sum;
    }
  };

  double error_on(Job const& job, Grid const& grid, int stride = 1, DType dtype = DType::kFloat32) {
    std::vector<PosedView> const views = job.views();
    Buffer const voxels = poisoned(grid.shape, dtype);
    queue().backproject({job.window.input().layout(),
                         views,
                         grid,
                         {voxels.data(), dtype},
                         job.interpolation,
                         job.mask_radius,
                         job.distance_weighted});
    return error_of(voxels, dtype, grid, [&](Vec3 at) { return job.expected(views, at); }, stride);
  }

  static double limit() { return precision() == DType::kFloat16 ? 1e-3 : 1e-5; }
};
HALFTURN_ON_EVERY_KERNEL(General);

TEST_P(General, Volumes) {
  for (Beam const& beam : kBeams) {
    NoiseWindow window = uneven_window(beam, 11);
    EXPECT_LT(error_on({window}, beam.volume_grid(53), 7), limit());
    EXPECT_LT(error_on({window}, beam.volume_grid(40), 11, DType::kFloat16), 1e-3);
    EXPECT_LT(error_on({.window = window, .mask_radius = HUGE_VAL, .distance_weighted = false},
                       beam.volume_grid(67), 19),
              limit());
  }
}

// These suit Hopper's tensor cores, but for the last. Far from the central row, neighbouring
// pillars fall rows apart.
TEST_P(General, ThickVolumesFromAFarSource) {
  for (double const central_row : {90.3, -130.0, -700.0}) {
    Beam const beam{{3, 5, 200, 53, 1},
                    33.37,
                    {.cone = true,
                     .central_row = central_row,
                     .pixel = 2,
                     .source_to_axis = 900,
                     .axis_to_detector = 900}};
    NoiseWindow window = uneven_window(beam, 37);
    Grid const grid = beam.volume_grid(53).part(Box{{-20, 0, 0}, {241, 53, 45}});
    EXPECT_LT(error_on({window}, grid, 53), limit());
    Grid const coarse{grid.position({230, -9, -9}),
                      -1.1 * grid.slice_step,
                      1.6 * grid.row_step,
                      1.6 * grid.column_step,
                      {120, 40, 40}};
    EXPECT_LT(error_on({.window = window, .mask_radius = HUGE_VAL, .distance_weighted = false},
                       coarse, 23, DType::kFloat16),
              1e-3);
  }
}

TEST_P(General, BoxesThatReachPastTheViews) {
  for (Beam const& beam : kBeams) {
    NoiseWindow window = uneven_window(beam, 7);
    for (Box const box : {Box{{13, 7, 11}, {5, 9, 30}}, Box{{-70, 20, 20}, {190, 4, 7}},
                          Box{{41, 25, 0}, {2, 2, 53}}, Box{{20, 30, 20}, {1, 1, 1}}}) {
      EXPECT_LT(error_on({window}, beam.volume_grid(53).part(box)), 3 * limit()) << box.first.slice;
    }
  }
}

TEST_P(General, PlanesOfEveryKind) {
  std::vector<std::pair<char const*, Plane>> const planes{
      {"level", {{11, 0, 0}, {0, 1, 0}, {0, 0, 1}, 53, 53}},
      {"level, between rows, turned", {{37.3, -5, 20}, {0, 0.8, -0.6}, {0, 0.6, 0.8}, 47, 50}},
      {"upright", {{0, 20, 0}, {1, 0, 0}, {0, 0, 1}, 45, 53}},
      {"upright, turned, upside down", {{50, 3, 9}, {-1, 0, 0}, {0, 0.8, 0.6}, 61, 49}},
      {"upright, on its side", {{0, 0, 31}, {0, 1, 0}, {1, 0, 0}, 53, 45}},
      {"upright, magnified", {{10, 20, 20}, {0.1, 0, 0}, {0, 0.1, 0}, 70, 37}},
      {"upright, coarse", {{-20, 20, -60}, {3.7, 0, 0}, {0, 0, 5.1}, 35, 33}},
      {"tilted", {{3, 0, 0}, {0.5, 1, 0}, {0.3, 0, 1}, 53, 53}},
      {"tilted, coarse", {{-20, -50, -50}, {2, 5, 0}, {1, 0, 5}, 33, 35}}};
  for (Beam const& beam : kBeams) {
    NoiseWindow window = uneven_window(beam, 37);
    for (auto const& [name, plane] : planes) {
      EXPECT_LT(error_on({window}, beam.volume_grid(53).part(plane), 7), limit()) << name;
    }
  }
}

TEST_P(General, CoarseAndLeaningVolumes) {
  for (Beam const& beam : kBeams) {
    NoiseWindow window = uneven_window(beam, 9);
    Grid leaning = beam.volume_grid(53).part(Box{{9, 8, 7}, {5, 33, 35}});
    leaning.slice_step = {2.2, -1.3, 3.1};
    for (Grid const& grid : {leaning, beam.volume_grid(53).binned(3)}) {
      EXPECT_LT(error_on({window}, grid, 3), limit());
    }
  }
}

TEST_P(General, TheNearestPixel) {
  for (Beam const& beam : kBeams) {
    NoiseWindow window = uneven_window(beam, 7);
    // Rounding may send a voxel that falls on a pixel's very edge either way.
    for (Box const box : {Box{{5, 9, 9}, {20, 31, 33}}, Box{{17, 0, 0}, {1, 53, 53}}}) {
      Grid grid = beam.volume_grid(53).part(box);
      grid.origin = grid.origin + Vec3{0.013, 0.027, 0.041};
      EXPECT_LT(error_on({window, Interpolation::kNearest}, grid, 3), 0.03);
    }
  }
}

TEST_P(General, VoxelsAtAndBehindTheSourceGetNothingFromIt) {
  NoiseWindow window = uneven_window(kCone, 5);
  Grid const grid = kCone.volume_grid(201).part(Box{{17, 0, 90}, {3, 201, 21}});
  EXPECT_LT(error_on({.window = window, .mask_radius = HUGE_VAL, .distance_weighted = false}, grid),
            10 * limit());
}

TEST_P(General, AnySizeOfDetectorAndNumberOfViews) {
  for (auto const& [rows, columns, views] : std::initializer_list<std::array<int, 3>>{
           {1, 127, 1}, {3, 1, 2}, {17, 2, 33}, {8, 545, 257}, {2, 31, 1100}}) {
    Beam const beam{{0, 0, rows, columns, 1},
                    (columns - 1) / 2.0 + 0.3,
                    {.cone = true,
                     .central_row = (rows - 1) / 2.0,
                     .pixel = 2,
                     .source_to_axis = 2.0 * columns + 9,
                     .axis_to_detector = 2.0 * columns + 9}};
    NoiseWindow window = uneven_window(beam, views);
    int const edge = std::min(columns, 9);
    Box const corner{{0, columns / 5, columns / 5}, {rows, edge, edge}};
    EXPECT_LT(error_on({.window = window, .mask_radius = HUGE_VAL},
                       beam.volume_grid(columns).part(corner), views > 100 ? 5 : 1),
              limit())
        << columns;
  }
}

TEST_P(General, FarFromTheFirstPixelOfALargeDetector) {
  Beam beam{{0, 0, 600, 4001, 1}, 2200.3, kWideCone};
  beam.geometry.source_to_axis = 8000;
  beam.geometry.axis_to_detector = 12000;
  beam.geometry.central_row = 100;
  NoiseWindow window = uneven_window(beam, 3);
  Grid const grid = beam.volume_grid(4001).part(Box{{500, 1000, 3000}, {19, 21, 23}});
  EXPECT_LT(error_on({.window = window, .mask_radius = HUGE_VAL}, grid), limit());
}

TEST_P(General, ViewsCanBeTakenBackOut) {
  NoiseWindow window = uneven_window(kCone, 12);
  Job const job{window};
  for (Box const box :
       {Box{{4, 3, 2}, {18, 40, 41}}, Box{{30, 0, 0}, {1, 53, 53}}, Box{{0, 20, 0}, {45, 1, 53}}}) {
    Grid const grid = kCone.volume_grid(53).part(box);
    std::vector<PosedView> views = job.views();
    Buffer const voxels = poisoned(grid.shape, DType::kFloat32);
    Backprojection work{.layout = window.input().layout(),
                        .views = views,
                        .grid = grid,
                        .output = {voxels.data()},
                        .mask_radius = job.mask_radius,
                        .distance_weighted = true};
    queue().backproject(work);
    for (PosedView& view : std::span(views).last(5)) view.weight *= -1;
    work.views = std::span(views).last(5);
    work.output.accumulate = true;
    queue().backproject(work);
    auto const rest = [&](Vec3 at) { return job.expected(std::span(views).first(7), at); };
    EXPECT_LT(error_of(voxels, DType::kFloat32, grid, rest, 5), 2 * limit());
  }
}

TEST_P(General, TheMatricesAndWeightsFollowTheConventions) {
  Beam both{{2, 4, 21, 27, 2}, 30.2, kWideCone};
  both.geometry.lamino_rad = -0.3;
  for (Beam const& beam : {kCone, kLamino, both}) {
    NoiseWindow window = uneven_window(beam, 9);
    Grid const grid = beam.volume_grid(beam.sampling.columns);
    Buffer const voxels = poisoned(grid.shape, DType::kFloat32);
    backproject(queue(), window.input(), grid, kOptions, {voxels.data()});
    auto const expected = [&](Vec3 at) { return window.direct(at, kOptions); };
    EXPECT_LT(error_of(voxels, DType::kFloat32, grid, expected, 13), limit());
  }
}

TEST_P(General, ThePlainKernelKeepsTheSameContract) {
  NoiseWindow window = uneven_window(kTilted, 5);
  Job const job{window};
  std::vector<PosedView> const views = job.views();
  Grid const grid = kTilted.volume_grid(53).part(Box{{-4, 0, 9}, {21, 17, 30}});
  Buffer const voxels = poisoned(grid.shape, DType::kFloat32);
  Buffer const table = backend().allocate(sizeof(GeneralRay) * views.size(), Memory::kDevice);
  std::vector<GeneralRay> scratch;
  lower_general({window.input().layout(),
                 views,
                 grid,
                 {voxels.data()},
                 job.interpolation,
                 job.mask_radius,
                 true},
                scratch, [&](Target const& target, std::span<GeneralRay const> rays) {
                  queue().copy(table.data(), rays.data(), rays.size_bytes());
                  with_storage_type(precision(), [&]<class T>(T) {
                    SumGeneralRays<T> const kernel{target, table.as<GeneralRay>(), 5};
                    queue().map(kernel.extent(), kernel);
                  });
                });
  auto const expected = [&](Vec3 at) { return job.expected(views, at); };
  EXPECT_LT(error_of(voxels, DType::kFloat32, grid, expected), 1e-5);
}

TEST_P(General, AMatrixThatIsNotFiniteIsRefused) {
  std::array views{PosedView{nullptr, kCone.world_to_pixel(0), 1}};
  views[0].world_to_pixel.rows[2][1] = std::nan("");
  EXPECT_THAT([&] { queue().backproject({{45, 53, precision()}, views, kCone.volume_grid(4)}); },
              ::testing::ThrowsMessage<Error>(::testing::HasSubstr("finite")));
}

}  // namespace
}  // namespace halfturn::testing
