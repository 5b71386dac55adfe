#pragma once

#include "halfturn/v1/status.pb.h"
#include "server/metrics/metrics.h"

namespace halfturn::server {

/// All come from the one status, so that a scrape's frame counts balance.
void add_status_metrics(v1::Status const& status, Metrics& metrics);

/// The process's memory, descriptors and threads.
void add_process_metrics(Metrics& metrics);

}  // namespace halfturn::server
