#pragma once

#include <memory>

#include "pipeline/backend/backend.h"

namespace halfturn::testing {

/// The CPU backend, made as unforgiving as a GPU: work runs only when a fence asks for it, a fence
/// is never reached the first time that it is polled, and fresh or released memory holds NaN.
std::shared_ptr<Backend> make_deferred_backend(BackendOptions const& options = {});

}  // namespace halfturn::testing
