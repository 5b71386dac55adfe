#pragma once

#include <functional>
#include <string>

#include "clients/cpp/connection.h"

namespace halfturn::cli {

/// Watches a sample under load for cracks, and for a limit on its strain, and tells `say` of each
/// event. Throws `RpcError` once the connection's stop is requested.
void run_load_watcher(client::Connection const& connection,
                      std::function<void(std::string const&)> const& say);

}  // namespace halfturn::cli
