// From the socket to the client: 1024 x 1024 uint16 frames, 1024 views a half-turn.
#include <fmt/core.h>

#include <cmath>

#include "pipeline/core/error.h"
#include "tests/bench/live_rig.h"

namespace halfturn::bench {
namespace {

/// A rate is not sustained once this many frames wait.
constexpr std::uint64_t kMaxLag = 512;

double milliseconds(Duration time) {
  return std::chrono::duration<double, std::milli>(time).count();
}

/// Finds how fast the daemon takes frames, and then holds a detector to a fixed rate a little below
/// that, lowering it until one lasts the whole time.
void measure_ingest(Run& run, std::string const& transport, std::string const& name) {
  Turn const turn(run);
  LiveRig rig(run, turn, transport, run.small() ? 2 : 6);
  Watcher z(rig.address(), v1::AXIS_Z, v1::DATA_TYPE_FLOAT16);
  Watcher y(rig.address(), v1::AXIS_Y, v1::DATA_TYPE_FLOAT16);
  Watcher x(rig.address(), v1::AXIS_X, v1::DATA_TYPE_FLOAT16);
  double const seconds = run.small() ? 1 : 20;

  rig.send_as_taken(seconds / 20, kMaxLag / 4);  // Lets the daemon's buffers grow.
  double const peak = rig.send_as_taken(seconds / 10, kMaxLag / 4);
  for (int attempt = 0; attempt < 16; ++attempt) {
    double const rate = 0.9 * peak * std::pow(0.88, attempt);
    rig.require_all_accepted();
    z.take_arrivals();
    auto const first = rig.sent();
    bool const sustained = rig.send_at(rate, seconds, kMaxLag);
    rig.require_all_accepted();
    double const taken = milliseconds(Instant::clock::now() - rig.send_time(first)) / 1000;
    if (!sustained) {
      fmt::print(stderr, "{}: fell behind {:.2f} GB/s after {:.1f} s\n", name, rate / 1e9, taken);
      continue;
    }
    auto const bytes = static_cast<double>((rig.sent() - first) * turn.format().bytes());
    auto const slices = static_cast<double>(z.take_arrivals().size());
    rig.require_right_slices({&z, &y, &x});
    run.report(name + "_gbs", bytes / taken / 1e9);
    run.report(name + "_peak_gbs", peak / 1e9);
    run.report(name + "_slices_hz", slices / taken);
    return;
  }
  fail(ErrorCode::kUnavailable, "no rate was sustained, though the peak is {} B/s", peak);
}

/// For each image of a watched slice: from sending its newest frame to having all of its pixels.
void measure_latency(Run& run) {
  Turn const turn(run);
  LiveRig rig(run, turn, "ipc", 2);
  double const rate = run.small() ? 2e6 : 2e9;
  double const seconds = run.small() ? 1 : 6;

  std::atomic<std::uint64_t> volume_bytes = 0;
  Background jobs(rig.address(), [&volume_bytes](client::Client const& client) {
    v1::ReconstructVolumeRequest request;
    request.mutable_volume()->set_data_type(v1::DATA_TYPE_FLOAT16);
    while (true) {
      client.volume(request,
                    {[](v1::VolumeHeader const&, std::uint64_t) {},
                     [&](std::span<std::byte const> data) { volume_bytes += data.size(); }});
    }
  });

  for (auto const& [type, name] : {std::pair{v1::DATA_TYPE_FLOAT32, "slice_latency"},
                                   std::pair{v1::DATA_TYPE_FLOAT16, "slice_latency_float16"}}) {
    Watcher watcher(rig.address(), v1::AXIS_Z, type);
    rig.send_at(rate, seconds / 3, UINT64_MAX);  // Lets the window grow beside the jobs' snapshots.
    auto shown = rig.sent();
    volume_bytes = 0;
    rig.send_at(rate, seconds, UINT64_MAX);
    auto const streamed = static_cast<double>(volume_bytes);
    rig.require_all_accepted();
    jobs.check();

    std::vector<double> latencies;
    for (auto const& arrival : watcher.take_arrivals()) {
      if (arrival.last_frame <= shown) continue;
      shown = arrival.last_frame;
      latencies.push_back(milliseconds(arrival.time - rig.send_time(shown)));
    }
    rig.require_right_slices({&watcher});
    if (latencies.empty() || streamed == 0) {
      fail(ErrorCode::kUnavailable, "{} slices and {} bytes of volumes came", latencies.size(),
           streamed);
    }
    run.report(fmt::format("{}_p99_ms", name), percentile(latencies, 0.99));
    run.report(fmt::format("{}_p50_ms", name), percentile(latencies, 0.5));
    run.report(fmt::format("{}_slices_hz", name), static_cast<double>(latencies.size()) / seconds);
    run.report(fmt::format("{}_volumes_gbs", name), streamed / seconds / 1e9);
  }
}

Case const kIngest("ingest_zmq_gbs", [](Run& run) { measure_ingest(run, "ipc", "ingest_zmq"); });
Case const kIngestTcp("ingest_zmq_tcp_gbs",
                      [](Run& run) { measure_ingest(run, "tcp", "ingest_zmq_tcp"); });
Case const kLatency("slice_latency_p99_ms", measure_latency);

}  // namespace
}  // namespace halfturn::bench
