#include "clients/cpp/steering_client.h"

#include "clients/cpp/call.h"
#include "halfturn/v1/recording.grpc.pb.h"
#include "halfturn/v1/steering.grpc.pb.h"

namespace halfturn::client {
namespace {

using Steering = v1::SteeringService::Stub;
using Recorder = v1::RecordingService::Stub;

}  // namespace

v1::CreateMonitorResponse SteeringClient::create_monitor(v1::Monitor const& monitor) const {
  v1::CreateMonitorRequest request;
  *request.mutable_monitor() = monitor;
  return unary(connection_, &Steering::CreateMonitor, request);
}

v1::ListMonitorsResponse SteeringClient::monitors() const {
  return unary(connection_, &Steering::ListMonitors, v1::ListMonitorsRequest());
}

void SteeringClient::delete_monitor(std::string const& name) const {
  v1::DeleteMonitorRequest request;
  request.set_name(name);
  unary(connection_, &Steering::DeleteMonitor, request);
}

void SteeringClient::watch_events(v1::WatchEventsRequest const& request,
                                  std::function<bool(v1::Event const&)> const& receive) const {
  stream(connection_, &Steering::WatchEvents, request,
         [&](auto const& response) { return !response.has_event() || receive(response.event()); });
}

void SteeringClient::watch_series(v1::WatchSeriesRequest const& request,
                                  std::function<bool(v1::Sample const&)> const& receive) const {
  stream(connection_, &Steering::WatchSeries, request,
         [&](auto const& response) { return receive(response.sample()); });
}

v1::StartRecordingResponse SteeringClient::start_recording(
    v1::StartRecordingRequest const& request) const {
  return unary(connection_, &Recorder::StartRecording, request);
}

v1::StopRecordingResponse SteeringClient::stop_recording(std::string const& name) const {
  v1::StopRecordingRequest request;
  request.set_name(name);
  return unary(connection_, &Recorder::StopRecording, request);
}

v1::ListRecordingsResponse SteeringClient::recordings() const {
  return unary(connection_, &Recorder::ListRecordings, v1::ListRecordingsRequest());
}

}  // namespace halfturn::client
