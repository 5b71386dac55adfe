#pragma once

#include <memory>

#include "server/feature.h"

namespace halfturn::server {

class Intake;

std::unique_ptr<Feature> make_labelling_service(Intake& intake);

}  // namespace halfturn::server
