#pragma once

#include <functional>
#include <string>

#include "clients/cpp/connection.h"
#include "halfturn/v1/recording.pb.h"
#include "halfturn/v1/steering.pb.h"

namespace halfturn::client {

/// The steering and recording services; their .proto files say what each call does. Calls block,
/// may come from any thread, and throw `RpcError`. A watch lasts until `receive` returns false.
class SteeringClient {
 public:
  explicit SteeringClient(Connection connection = Connection())
      : connection_(std::move(connection)) {}

  v1::CreateMonitorResponse create_monitor(v1::Monitor const& monitor) const;
  v1::ListMonitorsResponse monitors() const;
  void delete_monitor(std::string const& name) const;

  void watch_events(v1::WatchEventsRequest const& request,
                    std::function<bool(v1::Event const&)> const& receive) const;
  void watch_series(v1::WatchSeriesRequest const& request,
                    std::function<bool(v1::Sample const&)> const& receive) const;

  v1::StartRecordingResponse start_recording(v1::StartRecordingRequest const& request) const;
  v1::StopRecordingResponse stop_recording(std::string const& name = {}) const;
  v1::ListRecordingsResponse recordings() const;

 private:
  Connection connection_;
};

}  // namespace halfturn::client
