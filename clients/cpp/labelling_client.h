#pragma once

#include "clients/cpp/connection.h"
#include "halfturn/v1/labelling.pb.h"

namespace halfturn::client {

/// The labelling service, whose .proto file says what each call does. Calls are as `Client`'s.
class LabellingClient {
 public:
  explicit LabellingClient(Connection connection = Connection())
      : connection_(std::move(connection)) {}

  v1::Labelling labelling() const;
  v1::Labelling label_frames(v1::LabelFramesRequest const& request) const;
  v1::Labelling set_scan_plan(v1::SetScanPlanRequest const& request) const;
  v1::Labelling set_angle_table(v1::SetAngleTableRequest const& request) const;

 private:
  Connection connection_;
};

}  // namespace halfturn::client
