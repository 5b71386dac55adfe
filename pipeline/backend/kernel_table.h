#pragma once

#include <typeindex>
#include <unordered_map>

#include "pipeline/core/error.h"
#include "pipeline/kernels/catalog.h"

namespace halfturn {

/// Finds `Runner<Kernel>::run` for a kernel of the catalog. All of those have one signature.
template <template <class> class Runner, class... Kernels>
auto find_runner(std::type_index kind, KernelList<Kernels...>) {
  using Function = decltype(&Runner<BuildCalibration>::run);
  static std::unordered_map<std::type_index, Function> const table{
      {typeid(Kernels), &Runner<Kernels>::run}...};
  auto const found = table.find(kind);
  if (found == table.end()) {
    fail(ErrorCode::kNotFound, "kernel {} is not listed in pipeline/kernels/catalog.h",
         kind.name());
  }
  return found->second;
}

}  // namespace halfturn
