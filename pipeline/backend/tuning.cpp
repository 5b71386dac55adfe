#include "pipeline/backend/tuning.h"

namespace halfturn {

Tuning Backend::tuning() const { return {{}, info().speeds}; }

void Backend::tune(Tuning const&) {}

}  // namespace halfturn
