#include "halfturn/v1/axis.grpc.pb.h"
#include "halfturn/v1/status.pb.h"
#include "pipeline/calibrate/axis/sweep.h"
#include "pipeline/live/engine.h"
#include "pipeline/live/results/alteration.h"
#include "server/features.h"
#include "server/metrics/metrics.h"
#include "server/rpc/requests.h"
#include "server/rpc/serving.h"

namespace halfturn::server {
namespace {

void fill(AxisEstimate const& estimate, v1::AxisEstimate& message) {
  if (estimate.axis) message.set_rotation_axis(*estimate.axis);
  message.set_confidence(estimate.confidence);
  message.set_doubt(estimate.doubt);
  if (estimate.tilt) {
    message.set_tilt(estimate.tilt->angle);
    message.set_tilt_error(estimate.tilt->error);
  }
  message.set_tilt_advice(estimate.tilt_advice);
}

/// Axes, or laminography angles.
std::vector<double> trials_of(v1::SweepAxisRequest const& request, Snapshot const& snapshot) {
  AxisSweep sweep = request.lamino_angle() ? kLaminoSweep : AxisSweep{};
  if (request.has_width()) sweep.width = request.width();
  if (request.has_step()) sweep.step = request.step();
  auto const center = [&](double in_use) {
    return request.has_center() ? request.center() : in_use;
  };
  Beam const& beam = snapshot.resolved.beam;
  if (request.lamino_angle()) {
    return trial_lamino_angles(sweep, center(to_degrees(beam.geometry.lamino_rad)), beam.geometry);
  }
  return trial_axes(sweep, center(beam.axis_column), snapshot.resolved.filter.sampling);
}

class AxisFeature final : public Feature, public v1::AxisService::Service {
 public:
  explicit AxisFeature(FeatureContext const& daemon)
      : engine_(daemon.engine), streams_(daemon.streams) {}

  std::vector<grpc::Service*> services() override { return {this}; }

  void add_status(v1::Status& status) const override {
    auto const tracking = engine_.axis_tracking();
    if (!tracking || !status.has_axis()) return;
    v1::AxisStatus& message = *status.mutable_axis();
    // The tracker looks only now and then, so the revision that the status shows must agree.
    message.set_settled(message.settled() && tracking->settled);
    message.set_drift(tracking->drift);
    fill(tracking->latest, *message.mutable_latest());
    if (!tracking->settled && !tracking->latest.doubt.empty()) {
      status.add_warnings("the rotation axis has not been found: " + tracking->latest.doubt);
    }
    if (tracking->offset && engine_.settings()->settings.scan_type != ScanType::kOffsetAxis) {
      status.add_warnings(
          "the sample reaches past the edge that is nearer to the axis: set file-type double_fov");
    }
    if (!tracking->latest.tilt_advice.empty()) status.add_warnings(tracking->latest.tilt_advice);
  }

  void add_metrics(Metrics& metrics) const override {
    AxisTracking const tracking = engine_.axis_tracking().value_or(AxisTracking{});
    metrics.gauge("axis_confidence_ratio", "Of the latest automatic search for the rotation axis.",
                  tracking.latest.confidence);
    metrics.gauge("axis_drift_pixels", "How far the axis has moved since the scan's first window.",
                  tracking.drift);
  }

  grpc::Status FindAxis(grpc::ServerContext*, v1::FindAxisRequest const* request,
                        v1::FindAxisResponse* response) override {
    return answer([&] {
      AxisResult const result = engine_.find_axis(
          {request->axis_given(), request->values_unknown(), request->angles_missing()});
      ScanVerdict const& verdict = result.verdict;
      fill(verdict.axis, *response->mutable_estimate());
      response->set_values(std::array{"light", "attenuation", "unclear"}.at(
          static_cast<std::size_t>(verdict.values)));
      response->set_angle_scale(verdict.angles_fit ? verdict.angle_scale : 0);
      response->set_empty(verdict.empty);
      response->set_offset(verdict.offset);
      *response->mutable_provenance() = to_proto(result.provenance);
    });
  }

  grpc::Status SweepAxis(grpc::ServerContext* context, v1::SweepAxisRequest const* request,
                         grpc::ServerWriter<v1::SweepAxisResponse>* writer) override {
    return answer_stream(streams_, context, [&](Stream const& stream) {
      SliceRequest const slice = from_proto(request->slice(), "slice");
      auto const snapshot = request->snapshot().empty()
                                ? engine_.snapshot()
                                : engine_.find_snapshot(request->snapshot()).snapshot;
      std::vector<double> const trials = trials_of(*request, *snapshot);
      bool const lamino = request->lamino_angle();
      v1::SweepAxisResponse response;
      for (double const trial : trials) {
        stream.check();
        Image const image = engine_.slice(
            slice, altered(*snapshot, lamino ? Alteration{.lamino_rad = to_radians(trial)}
                                             : Alteration{.axis_column = trial}));
        *response.mutable_header() = image_header(image);
        response.set_count(static_cast<int>(trials.size()));
        response.set_lamino_angle(lamino ? trial
                                         : image.provenance.revision->settings.lamino_angle_deg);
        stream.write_array(*writer, response, {image.pixels.get(), image.bytes()});
      }
    });
  }

 private:
  Engine& engine_;
  Streams& streams_;
};

}  // namespace

std::unique_ptr<Feature> make_axis_service(FeatureContext const& context) {
  return std::make_unique<AxisFeature>(context);
}

}  // namespace halfturn::server
