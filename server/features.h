#pragma once

// The features that every daemon has.

#include <memory>

#include "server/feature.h"

namespace halfturn {
struct RecorderOptions;
struct Settings;
}  // namespace halfturn

namespace halfturn::server {

class Intake;
struct RingMemory;

/// `started` are the settings that the flags make.
std::unique_ptr<Feature> make_acquisition_service(FeatureContext const& context,
                                                  Settings const& started);
std::unique_ptr<Feature> make_reconstruction_service(FeatureContext const& context,
                                                     std::shared_ptr<RingMemory> memory);
std::unique_ptr<Feature> make_axis_service(FeatureContext const& context);
std::unique_ptr<Feature> make_saving_service(FeatureContext const& context,
                                             std::shared_ptr<RingMemory> memory);
std::unique_ptr<Feature> make_labelling_service(Intake& intake);
/// Keeps the volumes that clients publish, and slices them.
std::unique_ptr<Feature> make_layer_service(FeatureContext const& context);
/// Monitors, the event log and the recorder, with the steering and recording services.
std::unique_ptr<Feature> make_steering_feature(FeatureContext const& context,
                                               RecorderOptions const& options);

}  // namespace halfturn::server
