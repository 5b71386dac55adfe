#pragma once

#include <grpcpp/impl/service_type.h>

#include <functional>
#include <memory>
#include <string>

#include "pipeline/core/clock.h"
#include "server/rpc/streams.h"

namespace halfturn {
class Engine;
class EventLog;
class MonitorStage;
class PublishedValues;
class Recorder;
struct Event;
}  // namespace halfturn

namespace halfturn::v1 {
class Event;
}

namespace halfturn::server {

class StateFolder;

// The arguments outlive the services. `recorder` is null in a daemon that writes no files.

/// What the steering service answers for.
struct SteeringParts {
  MonitorStage& monitors;
  PublishedValues& values;
  EventLog const& log;
  std::function<v1::Event(Event const&)> raise;  ///< Returns the event as it was logged.
  Recorder const* recorder;
};

/// Also restores the monitors from `state`, and keeps them there.
std::unique_ptr<grpc::Service> make_steering_service(SteeringParts const& parts, Streams& streams,
                                                     StateFolder& state);
std::unique_ptr<grpc::Service> make_recording_service(Recorder* recorder);
std::unique_ptr<grpc::Service> make_displacement_service(Engine& engine, Streams& streams);

/// Throws `kFailedPrecondition`, saying how to get one, where `recorder` is null.
void require_recorder(Recorder const* recorder);

/// Such as "20260314T092653.589Z".
std::string file_stamp(WallTime time);

}  // namespace halfturn::server
