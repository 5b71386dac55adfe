#pragma once

#include "halfturn/v1/recording.pb.h"
#include "halfturn/v1/steering.pb.h"
#include "pipeline/recording/recording.h"
#include "pipeline/steering/monitor_set.h"
#include "pipeline/steering/published.h"

namespace halfturn::server {

/// Throws `kInvalidArgument` for an unknown enum value or an incomplete limit.
MonitorSpec from_proto(v1::Monitor const& monitor);

/// Both throw as `from_proto` does for a provenance. The event is validated.
PublishedValue from_proto(v1::PublishValueRequest const& request);
Event from_proto(v1::RaiseEventRequest const& request);

v1::MonitorStatus to_proto(MonitorStatus const& status);
v1::Sample to_proto(SeriesSample const& sample);
v1::Recording to_proto(RecordingStatus const& status);

/// Without its number, time and recording.
v1::Event to_proto(Event const& event);

/// Protobuf's JSON, with the fields' own names. Throws `kIo`, calling the message `what`.
std::string json_of(google::protobuf::Message const& message, std::string_view what);

}  // namespace halfturn::server
