#include <algorithm>
#include <future>
#include <numeric>

#include "pipeline/live/results/device_volume.h"
#include "pipeline/live/results/renderer.h"
#include "pipeline/live/results/slice_limits.h"
#include "tests/support/small_card.h"
#include "tests/unit/live/rig.h"

namespace halfturn::testing {
namespace {

using enum ErrorCode;

constexpr Plane kTilted{{2.5, 20, 10}, {0.1, 0.8, 0.1}, {0.03, -0.1, 1}, 90, 101};

Values part_of(Collector const& volume, Box const& box) {
  Values values;
  for (int z = 0; z < box.shape.slices; ++z) {
    for (int y = 0; y < box.shape.rows; ++y) {
      auto const row =
          volume.voxels.begin() +
          volume.info.shape.offset({box.first.slice + z, box.first.row + y, box.first.column});
      values.insert(values.end(), row, row + box.shape.columns);
    }
  }
  return values;
}

/// Stops in its first `write` until it is let go.
struct StalledSink : Collector {
  void write(Slab const&) override {
    if (!std::exchange(has_stalled, true)) stalled.set_value();
    release.wait();
  }

  bool has_stalled = false;
  std::promise<void> stalled;
  std::promise<void> go;
  std::future<void> release = go.get_future();
};

class Results : public Rig {
 protected:
  Results() { options.settings.reconstruction_algorithm = Method::kDirect; }
};
HALFTURN_ON_EVERY_BACKEND(Results);

TEST_P(Results, SlicesAndBoxesArePartsOfTheVolume) {
  send_scan();
  set("start-row", "2");
  auto const whole = volume();
  ASSERT_EQ(whole->info.shape, (Extent3{14, 128, 128}));
  EXPECT_LT(distance(slice({Axis::kZ, 3}), part_of(*whole, {{3, 0, 0}, {1, 128, 128}})), kRounding);
  EXPECT_LT(distance(slice({Axis::kY, 50}), part_of(*whole, {{0, 50, 0}, {14, 1, 128}})),
            kRounding);
  EXPECT_LT(distance(slice({Axis::kX}), part_of(*whole, {{0, 0, 64}, {14, 128, 1}})), kRounding);
  Box const box{{5, 30, 41}, {3, 17, 33}};
  EXPECT_LT(distance(volume({box})->voxels, part_of(*whole, box)), kRounding);

  Values tilted;
  for (int row = 0; row < 13; ++row) {
    for (int column = 0; column < 60; ++column) {
      tilted.push_back(
          whole
              ->voxels[whole->info.shape.offset({1 + row, 20 + 3 * row + column, 5 + 2 * column})]);
    }
  }
  Plane const plane{{1, 20, 5}, {1, 3, 0}, {0, 1, 2}, 13, 60};
  EXPECT_LT(distance(values_of(engine().slice({plane})), tilted), kRounding);

  auto const preview = volume({.binning = 1, .dtype = DType::kFloat16});
  EXPECT_EQ(preview->info.shape, (Extent3{7, 64, 64}));
  Values expected = phantom.voxels(detector, preview->info.grid);
  for (float& value : expected) value *= 0.01f;
  EXPECT_LT(distance(preview->voxels, expected), 2 * kEdgeError);
}

TEST_P(Results, BadRequestsNameTheirFault) {
  send_scan();
  auto const bad_slice = [&](SliceRequest const& request) {
    return refusal(kInvalidArgument, [&] { engine().slice(request); });
  };
  EXPECT_THAT(bad_slice({AxisPlane{Axis::kZ, 16}}),
              HasSubstr("z is 16, but the volume has 0 to 15"));
  EXPECT_THAT(bad_slice({AxisPlane{Axis::kX, -1}}), HasSubstr("-1"));
  EXPECT_THAT(bad_slice({Plane{}}), HasSubstr("0 by 0"));
  EXPECT_THAT(bad_slice({Plane{{NAN, 0, 0}, {}, {}, 1, 1}}), HasSubstr("nan"));
  EXPECT_THAT(bad_slice({{}, {DType::kUint8, ValueRange{1, 1}}}), HasSubstr("range"));
  EXPECT_THAT(refusal(kInvalidArgument, [&] { volume({Box{{0, 120, 0}, {1, 9, 1}}}); }),
              HasSubstr("rows 120 to 128"));
  EXPECT_THAT(refusal(kInvalidArgument, [&] { engine().sinogram(16); }), HasSubstr("0 to 15"));
  EXPECT_THAT(refusal(kNotFound, [&] { engine().find_job(9); }), HasSubstr("9"));
}

TEST_P(Results, ImagesComeInFewerBits) {
  send_scan();
  Values const exact = slice();
  EXPECT_LT(distance(values_of(engine().slice({{}, {DType::kFloat16}})), exact), 5e-4);

  auto const [low, high] = std::ranges::minmax(exact);
  for (std::optional const range : {std::optional<ValueRange>(), {ValueRange{0, high / 2}}}) {
    Image const image = engine().slice({{}, {DType::kUint8, range}});
    ASSERT_EQ(image.range, range.value_or(ValueRange{low, high}));
    Values const levels = values_of(image);
    for (std::size_t i = 0; i < exact.size(); ++i) {
      double const share = (exact[i] - image.range->low) / (image.range->high - image.range->low);
      ASSERT_NEAR(levels[i], 255 * std::clamp(share, 0.0, 1.0), 0.501);
    }
  }
}

TEST_P(Results, ACardEncodesAWatchedSliceAsTheHostWould) {
  options.backends = {std::make_shared<SmallCard>(options.backends.front(), 1 << 30)};
  send_scan();
  float const high = std::ranges::max(slice());
  Plane const beyond{{-9, 0, 0}, {0, 1, 0}, {0, 0, 1}, 3, 5};
  for (Encoding const encoding :
       {Encoding{DType::kFloat16}, {DType::kUint8}, {DType::kUint8, ValueRange{0, high / 2}}}) {
    for (Plane const& plane : {kTilted, beyond, Plane{{2, 30, 30}, {0, 1, 0}, {0, 0, 1}, 1, 1}}) {
      auto const watch = engine().watch_slice({plane, encoding});
      engine().step();
      Image const watched = watch->next({}).value();
      Image const single = engine().slice({plane, encoding});
      EXPECT_EQ(watched.dtype, encoding.dtype);
      EXPECT_EQ(watched.range, single.range);
      EXPECT_LE(std::transform_reduce(watched.pixels.get(), watched.pixels.get() + watched.bytes(),
                                      single.pixels.get(), 0, std::plus(), std::not_equal_to()),
                2);  // A tie may round either way.
    }
  }
}

TEST_P(Results, AWatchedSliceFollowsTheWindowWithoutDrift) {
  use_detector({.rows = 4, .columns = 48});
  camera.noise = true;
  auto const watch = engine().watch_slice({});
  auto const idle = engine().watch_slice({AxisPlane{Axis::kY}});
  engine().step();
  EXPECT_THAT(watch->problem(), HasSubstr("no data yet"));
  send_references();
  for (int i = 0; i < 700; ++i) {
    if (i % 37 == 5) continue;
    if (i == 300) set("fbp-filter", "hann");
    if (i == 400) set("rotation-axis", "24");
    send(FrameType::kProjection, i, i * 3);
    engine().step();
    Image const image = *watch->next({});
    ASSERT_EQ(image.provenance.last_frame, i);
    if (i % 9 == 0) {
      ASSERT_LT(distance(values_of(image), slice()), kRounding) << i;
    }
  }
  engine().step();
  EXPECT_FALSE(watch->next({}));
  EXPECT_EQ(watch->problem(), "");
  EXPECT_LT(distance(values_of(*idle->next({})), slice({Axis::kY})), kRounding);
  EXPECT_FALSE(idle->next({}));
}

TEST_P(Results, AnUpdateBackprojectsOnlyTheViewsThatChanged) {
  Renderer renderer(std::make_shared<PinnedPool>(shared_backend(), 0));
  Canvas canvas;
  send_references();
  send_projections(0, 200);
  renderer.draw(canvas, engine().snapshot(), kTilted);
  phantom = discs_phantom(detector);
  send_projections(200, 210);
  Image const updated = renderer.draw(canvas, engine().snapshot(), kTilted);
  EXPECT_EQ(canvas.changes, 22);  // Ten came, ten went, and each end has a view of another weight.
  EXPECT_LT(distance(values_of(updated), values_of(engine().slice({kTilted}))), kRounding);
}

TEST_P(Results, AWatchMovesAndFollowsTheVolumesShape) {
  options.max_watched_slices = 1;
  send_scan();
  int notified = 0;
  auto watch = engine().watch_slice({AxisPlane{Axis::kZ, 12}}, [&] { ++notified; });
  EXPECT_THAT(refusal(kResourceExhausted, [&] { engine().watch_slice({}); }), HasSubstr("limit"));
  set("binning", "1");
  engine().step();
  EXPECT_THAT(watch->problem(), HasSubstr("0 to 7"));
  watch->move({AxisPlane{Axis::kX}});
  engine().step();
  watch->move({AxisPlane{Axis::kY, 20}});
  EXPECT_FALSE(watch->next({}));
  engine().step();
  EXPECT_EQ(values_of(*watch->next({})), slice({Axis::kY, 20}));
  EXPECT_EQ(notified, 2);
  watch.reset();
  EXPECT_EQ(status().watched_slices, 0);
}

TEST(WatchedSlices, TakeTurnsOnlyBesideFastFrames) {
  using namespace std::chrono_literals;
  FrameFormat const frames{.rows = 1000, .columns = 1000};
  Image image{.rows = 1000, .columns = 500};
  image.provenance.views = 1001;
  image.provenance.last_frame_time = image.provenance.first_frame_time + 510ms;
  EXPECT_EQ(turn_of(image, frames), 0ms);
  image.provenance.last_frame_time -= 20ms;
  EXPECT_EQ(turn_of(image, frames), 2ms);
}

TEST_P(Results, ShardsGiveWhatOneDeviceGives) {
  use_detector({.rows = 21, .columns = 64});
  std::vector<std::vector<Values>> results;
  for (int const shards : {1, 3, 25}) {
    use_shards(shards);
    spoil = [](FrameHeader const& header, std::byte* pixels) {
      if (header.type == FrameType::kFlat) std::fill_n(pixels + 15 * 128, 2, std::byte{0});
    };
    send_references();
    auto const watch = engine().watch_slice({kTilted});
    send_projections(0, 70, 3);
    EXPECT_EQ(status().calibration.bad_pixels, 1);
    auto& made = results.emplace_back();
    made = {values_of(*watch->next({})), values_of(engine().latest_frame()),
            values_of(engine().sinogram(14)), volume()->voxels};
    made.push_back(volume({Box{{1, 0, 0}, {19, 64, 64}}, 2})->voxels);
    made.push_back(volume({.method = Method::kFourier})->voxels);
    set("start-row", "9");
    set("binning", "2");
    made.push_back(volume()->voxels);
    made.push_back(slice({Axis::kY}));
    for (std::size_t i = 0; i < made.size(); ++i) {
      EXPECT_LT(distance(made[i], results[0][i]), i == 5 ? 2e-3 : kRounding) << shards << " " << i;
    }
  }
}

TEST_P(Results, ShardsAddUpWhereRaysCrossTheirBorders) {
  use_detector({.rows = 21, .columns = 40});
  options.settings.geometry = GeometryKind::kCone;
  options.settings.source_to_axis_mm = 0.8;
  options.settings.axis_to_detector_mm = 0.8;
  options.settings.pixel_size_um = 20;
  std::vector<std::vector<Values>> results;
  for (int const shards : {1, 3}) {
    use_shards(shards);
    send_references();
    send_projections(0, 48, 7.5);
    auto& made = results.emplace_back();
    made = {slice({Axis::kZ, 6}), volume()->voxels};
    set("window-span", "240");
    made.push_back(volume({Box{{2, 3, 4}, {15, 30, 31}}})->voxels);
    set("lamino-angle", "25");
    made.push_back(slice({Axis::kY}));
    for (std::size_t i = 0; i < made.size(); ++i) {
      EXPECT_LT(distance(made[i], results[0][i]), kRounding) << shards << " " << i;
    }
  }
}

TEST_P(Results, RawFramesAndSinogramsAreAsSent) {
  spoil = [](FrameHeader const& header, std::byte* pixels) {
    auto* const counts = reinterpret_cast<std::uint16_t*>(pixels);
    for (int i = 0; i < 16 * 128; ++i) counts[i] = i + 3 * header.number;
  };
  send_series(FrameType::kDark, 2);
  send_projections(0, 200);
  EXPECT_EQ(values_of(engine().latest_frame())[100], 100 + 3 * 199);
  EXPECT_EQ(values_of(engine().latest_frame(FrameType::kDark))[100], 103);
  Image const sinogram = engine().sinogram(2);
  EXPECT_EQ(std::tuple(sinogram.rows, sinogram.dtype), std::tuple(181, DType::kUint16));
  EXPECT_EQ(values_of(sinogram)[5 * 128 + 7], 2 * 128 + 7 + 3 * (19 + 5));
  EXPECT_THAT(refusal(kFailedPrecondition, [&] { engine().latest_frame(FrameType::kFlat); }),
              HasSubstr("no flat"));
}

TEST_P(Results, AVolumeCanStayOnTheDevice) {
  send_scan();
  DeviceVolume kept(*engine().snapshot(), {});
  phantom = discs_phantom(detector);
  send_projections(180, 400);
  Array<std::byte> const voxels(backend(), sizeof(float) * 16 * 128 * 128);
  kept.reconstruct(*engine().snapshot(), voxels.data());
  EXPECT_EQ(kept.info().provenance.last_frame, 399);
  EXPECT_EQ(download<float>(voxels.data(), 16 * 128 * 128), volume()->voxels);
  set("rotation-axis", "60");
  EXPECT_FALSE(kept.fits(*engine().snapshot()));
}

TEST_P(Results, NamedSnapshotsFreezeTheWindow) {
  options.max_named_snapshots = 2;
  send_scan();
  Values const before = volume()->voxels;
  engine().create_snapshot("dry");
  EXPECT_THAT(refusal(kAlreadyExists, [&] { engine().create_snapshot("dry"); }), HasSubstr("dry"));
  EXPECT_THAT(refusal(kInvalidArgument, [&] { engine().create_snapshot("a/b"); }),
              HasSubstr("name"));
  EXPECT_EQ(engine().create_snapshot("").name, "snapshot-1");
  EXPECT_THAT(refusal(kResourceExhausted, [&] { engine().create_snapshot(""); }), HasSubstr("2"));

  phantom = discs_phantom(detector);
  send_projections(180, 600);
  set("binning", "1");
  EXPECT_EQ(volume({}, engine().find_snapshot("dry").snapshot)->voxels, before);
  engine().delete_snapshot("dry");
  EXPECT_THAT(refusal(kNotFound, [&] { engine().find_snapshot("dry"); }), HasSubstr("dry"));
}

TEST_P(Results, EachUseOfASnapshotRenewsItsLifetime) {
  send_scan();
  status();
  engine().create_snapshot("used");
  engine().create_snapshot("forgotten");
  for (int quarter = 0; quarter < 8; ++quarter) {
    clock->advance(options.snapshot_lifetime / 4);
    EXPECT_EQ(status().named_snapshots, quarter < 3 ? 2 : 1);
    engine().find_snapshot("used");
  }
}

TEST_P(Results, AStalledSinkHoldsUpNothingElseAndCanBeCancelled) {
  options.max_running_jobs = 2;
  send_scan();
  std::vector<std::shared_ptr<StalledSink>> sinks;
  auto const stall = [&] {
    auto const sink = sinks.emplace_back(std::make_shared<StalledSink>());
    auto job = engine().start_volume({}, sink);
    sink->stalled.get_future().wait();
    return job;
  };
  auto const job = stall();
  send_projections(180, 400);
  EXPECT_EQ(volume()->info.provenance.last_frame, 399);
  auto const other = stall();
  EXPECT_THAT(refusal(kResourceExhausted, [&] { volume(); }), HasSubstr("2 jobs"));

  engine().find_job(job->status().id)->cancel();
  for (auto const& sink : sinks) sink->go.set_value();
  ASSERT_TRUE(job->wait(kPatience) && other->wait(kPatience));
  EXPECT_EQ(job->status().state, JobState::kCancelled);
  EXPECT_EQ(other->status().state, JobState::kSucceeded);
  EXPECT_FALSE(sinks[0]->finished);
  EXPECT_EQ(sinks[0].use_count(), 1);
}

TEST_P(Results, ASinkThatThrowsFailsItsJobOnly) {
  struct FullDisk : Collector {
    void write(Slab const&) override { fail(kIo, "the disk is full"); }
  };
  send_scan();
  auto const job = engine().start_volume({}, std::make_shared<FullDisk>());
  ASSERT_TRUE(job->wait(kPatience));
  EXPECT_EQ(std::tuple(job->status().state, job->status().error),
            std::tuple(JobState::kFailed, "the disk is full"));
  EXPECT_LT(slice_error(), kEdgeError);
}

}  // namespace
}  // namespace halfturn::testing
