// The client against a real daemon.
#include "clients/cpp/client.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <cstring>

#include "pipeline/live/engine.h"
#include "pipeline/sim/phantom.h"
#include "pipeline/sim/simulator.h"
#include "server/daemon.h"
#include "server/devices/backend_choice.h"
#include "server/log.h"
#include "tests/support/wire_delivery.h"

namespace halfturn::client {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

auto fails_with(StatusCode code) {
  return testing::Throws<RpcError>(testing::Property(&RpcError::code, code));
}

class RealDaemon : public testing::Test {
 protected:
  RealDaemon() { server::set_log_level(Severity::kError); }
  ~RealDaemon() override { fs::remove_all(folder); }

  /// 180 projections of 4 x 32.
  void feed() {
    DetectorGeometry const detector{.rows = 4, .columns = 32};
    Simulator simulator(std::make_shared<Phantom>(discs_phantom(detector)), {.detector = detector});
    while (auto const item = simulator.next()) deliver(*item, daemon.engine());
    v1::WatchStatusRequest request;
    request.mutable_interval()->set_nanos(10'000'000);
    client.watch_status(request,
                        [](auto const& status) { return status.frames().accepted() < 200; });
  }

  fs::path folder = fs::path(testing::TempDir()) / fmt::format("halfturn-client-{}", getpid());
  server::Daemon daemon{
      {.engine = {.backends = {server::choose_backend("cpu").backend}}, .data_dir = folder}};
  Client client{Connection(daemon.rpc_address().text())};
};

TEST_F(RealDaemon, ReadsAndUpdatesSettings) {
  v1::UpdateSettingsRequest request;
  request.mutable_settings()->set_binning(1);
  EXPECT_EQ(client.update_settings(request).revision(), 2);
  EXPECT_EQ(client.settings().settings().binning(), 1);
  EXPECT_EQ(client.describe_settings().settings(0).name(), "rotation_axis");

  request.mutable_settings()->set_binning(99);
  EXPECT_THAT([&] { client.update_settings(request); }, fails_with(StatusCode::kInvalidArgument));
}

TEST_F(RealDaemon, GetsTheImagesThatTheEngineHas) {
  EXPECT_THAT([&] { client.slice(); }, fails_with(StatusCode::kFailedPrecondition));
  feed();
  auto const same = [](Image const& ours, halfturn::Image const& theirs) {
    return ours.rows() == theirs.rows && ours.data.size() == theirs.bytes() &&
           std::memcmp(ours.data.data(), theirs.pixels.get(), theirs.bytes()) == 0;
  };
  EXPECT_TRUE(same(client.slice(), daemon.engine().slice({})));
  EXPECT_TRUE(same(client.frame(), daemon.engine().latest_frame()));
  EXPECT_TRUE(same(client.sinogram(), daemon.engine().sinogram()));
  EXPECT_EQ(client.frame().values().front(), 10000);
}

TEST_F(RealDaemon, AWatchSaysWhyItWaitsAndEndsWhenAsked) {
  std::string reason;
  int views = 0;
  client.watch_slice(
      {}, [&](Image const& image) { return (views = image.header.provenance().views()) < 180; },
      [&](std::string const& why) {
        if (std::exchange(reason, why).empty()) feed();
      });
  EXPECT_THAT(reason, HasSubstr("no data yet"));
  EXPECT_EQ(views, 180);
  client.watch_status({}, [](auto const& status) { return status.usage().watched_slices() > 0; });
}

TEST_F(RealDaemon, AStopTokenEndsAWatch) {
  std::stop_source stop;
  Client const stoppable(Connection(daemon.rpc_address().text(), stop.get_token()));
  auto const watch = [&] {
    stoppable.watch_slice(
        {}, [](auto const&) { return true; }, [&](auto const&) { stop.request_stop(); });
  };
  EXPECT_THAT(watch, fails_with(StatusCode::kCancelled));
  EXPECT_THAT([&] { stoppable.status(); }, fails_with(StatusCode::kCancelled));
}

TEST_F(RealDaemon, StreamsAVolumeFromASnapshot) {
  feed();
  v1::ReconstructVolumeRequest request;
  request.set_snapshot(client.create_snapshot().name());
  EXPECT_EQ(client.snapshots().size(), 1);
  EXPECT_EQ(client.snapshot(request.snapshot()).shape().columns(), 32);

  std::uint64_t job = 0;
  std::size_t bytes = 0;
  client.volume(
      request, {[&](auto const&, auto id) { job = id; }, [&](auto data) { bytes += data.size(); }});
  EXPECT_EQ(bytes, 4 * 32 * 32 * sizeof(float));
  EXPECT_EQ(client.job(job).state(), v1::JOB_STATE_SUCCEEDED);

  client.delete_snapshot(request.snapshot());
  EXPECT_THAT([&] { client.snapshot(request.snapshot()); }, fails_with(StatusCode::kNotFound));
}

TEST_F(RealDaemon, WaitsForAJob) {
  feed();
  v1::CreateJobRequest request;
  request.set_output("a.h5");
  request.mutable_volume();
  double progress = 0;
  auto const job = client.wait_for_job(client.create_job(request).id(),
                                       [&](v1::Job const& now) { progress = now.progress(); });
  EXPECT_EQ(progress, 1);
  EXPECT_TRUE(fs::exists(folder / "a.h5"));
  EXPECT_EQ(client.cancel_job(job.id()).state(), v1::JOB_STATE_SUCCEEDED);
  EXPECT_EQ(client.jobs().size(), 1);
}

TEST(Connection, NeedsAHostAndAPort) {
  for (char const* address :
       {"", "localhost", ":7180", "localhost:0", "localhost:x", "tcp://a:1"}) {
    EXPECT_THAT([&] { Connection{address}; }, fails_with(StatusCode::kInvalidArgument)) << address;
  }
}

}  // namespace
}  // namespace halfturn::client
