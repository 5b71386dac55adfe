#pragma once

#include <memory>

#include "server/feature.h"

namespace halfturn::server {

std::unique_ptr<Feature> make_acquisition_service(FeatureContext const& context);
std::unique_ptr<Feature> make_reconstruction_service(FeatureContext const& context);
std::unique_ptr<Feature> make_axis_service(FeatureContext const& context);

}  // namespace halfturn::server
