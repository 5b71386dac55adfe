#include "gpu/runtime/driver.h"

#include "pipeline/core/error.h"

namespace halfturn::gpu {

void* open_library(std::string const& name) {
  void* const library = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) fail(ErrorCode::kUnavailable, "{} is needed: {}", name, dlerror());
  return library;
}

void* driver() {
  static void* const library = open_library("libcuda.so.1");
  return library;
}

void check(CUresult status, char const* doing) {
  if (status == CUDA_SUCCESS) return;
  char const* text = "an unknown error";
  HALFTURN_FROM(driver, cuGetErrorString)(status, &text);
  fail(ErrorCode::kDevice, "the GPU failed while {}: {}", doing, text);
}

}  // namespace halfturn::gpu
