#include "clients/cpp/labelling_client.h"

#include "clients/cpp/call.h"
#include "halfturn/v1/labelling.grpc.pb.h"

namespace halfturn::client {
namespace {

using Stub = v1::LabellingService::Stub;

}  // namespace

v1::Labelling LabellingClient::labelling() const {
  return unary(connection_, &Stub::GetLabelling, v1::GetLabellingRequest()).labelling();
}

v1::Labelling LabellingClient::label_frames(v1::LabelFramesRequest const& request) const {
  return unary(connection_, &Stub::LabelFrames, request).labelling();
}

v1::Labelling LabellingClient::set_scan_plan(v1::SetScanPlanRequest const& request) const {
  return unary(connection_, &Stub::SetScanPlan, request).labelling();
}

v1::Labelling LabellingClient::set_angle_table(v1::SetAngleTableRequest const& request) const {
  return unary(connection_, &Stub::SetAngleTable, request).labelling();
}

}  // namespace halfturn::client
