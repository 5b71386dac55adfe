#include "server/backend_choice.h"

#include "pipeline/backend/cuda_module.h"
#include "pipeline/core/error.h"
#include "pipeline/cpu/cpu_backend.h"
#include "server/tuning_cache.h"

namespace halfturn::server {
namespace {

BackendChoice explained(std::shared_ptr<Backend> backend, std::string_view reason) {
  auto explanation =
      fmt::format("{} backend on {} with a budget of {}, {}", backend->info().name,
                  backend->info().device, format_bytes(backend->memory().budget), reason);
  if (auto const note = apply_cached_tuning(*backend); !note.empty()) explanation += "; " + note;
  return {std::move(backend), std::move(explanation)};
}

}  // namespace

BackendChoice choose_backend(std::string_view name, BackendOptions const& options) {
  if (name == "cpu") return explained(make_cpu_backend(options), "as asked");
  if (name == "cuda") return explained(load_cuda_backend(options), "as asked");
  if (name != "auto") {
    fail(ErrorCode::kInvalidArgument, "backend must be auto, cuda or cpu, not '{}'", name);
  }
  try {
    return explained(load_cuda_backend(options), "because a GPU was found");
  } catch (Error const& error) {
    if (error.code() != ErrorCode::kUnavailable) throw;
    return explained(make_cpu_backend(options), fmt::format("because {}", error.what()));
  }
}

}  // namespace halfturn::server
