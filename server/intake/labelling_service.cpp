#include "halfturn/v1/labelling.grpc.pb.h"
#include "server/features.h"
#include "server/intake/intake.h"
#include "server/rpc/serving.h"

namespace halfturn::server {
namespace {

using grpc::ServerContext;

class LabellingFeature final : public Feature, public v1::LabellingService::Service {
 public:
  explicit LabellingFeature(Intake& intake) : intake_(intake) {}

  std::vector<grpc::Service*> services() override { return {this}; }

  void add_status(v1::Status& status) const override {
    for (std::string const& warning : intake_.warnings()) status.add_warnings(warning);
  }

  grpc::Status GetLabelling(ServerContext*, v1::GetLabellingRequest const*,
                            v1::GetLabellingResponse* response) override {
    return answer([&] { fill(*response->mutable_labelling()); });
  }

  grpc::Status LabelFrames(ServerContext* context, v1::LabelFramesRequest const* request,
                           v1::LabelFramesResponse* response) override {
    return answer([&] {
      bool const dark = request->frame_type() == v1::FRAME_TYPE_DARK;
      if (!dark && request->frame_type() != v1::FRAME_TYPE_FLAT) {
        fail(ErrorCode::kInvalidArgument, "frame_type must be a dark or a flat");
      }
      intake_.labeller().declare(dark ? FrameType::kDark : FrameType::kFlat, request->count());
      log_action(*context, fmt::format("the next {} frames are {}", request->count(),
                                       dark ? "darks" : "flats"));
      fill(*response->mutable_labelling());
    });
  }

  grpc::Status SetScanPlan(ServerContext* context, v1::SetScanPlanRequest const* request,
                           v1::SetScanPlanResponse* response) override {
    return answer([&] {
      ScanPlan const plan(request->scan_plan());
      intake_.labeller().set_plan(
          plan, request->has_first_frame() ? std::optional(request->first_frame()) : std::nullopt);
      log_action(*context, "the scan plan is " + (plan.empty() ? "removed" : plan.text()));
      fill(*response->mutable_labelling());
    });
  }

  grpc::Status SetAngleTable(ServerContext* context, v1::SetAngleTableRequest const* request,
                             v1::SetAngleTableResponse* response) override {
    return answer([&] {
      intake_.labeller().set_table(
          AngleTable(std::vector<double>(request->angles().begin(), request->angles().end())));
      log_action(*context, fmt::format("the angle table has {} angles", request->angles_size()));
      fill(*response->mutable_labelling());
    });
  }

 private:
  void fill(v1::Labelling& message) const {
    Labeller::State const state = intake_.labeller().state();
    message.set_scan_plan(state.plan);
    message.set_angles(state.angles);
    message.set_pending_frames(state.pending_frames);
  }

  Intake& intake_;
};

}  // namespace

std::unique_ptr<Feature> make_labelling_service(Intake& intake) {
  return std::make_unique<LabellingFeature>(intake);
}

}  // namespace halfturn::server
