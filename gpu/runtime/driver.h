#pragma once

#include <cuda.h>
#include <dlfcn.h>

#include <string>

// NVRTC is large, and the driver may be absent, so neither is linked.
#define HALFTURN_FROM(library, name) (reinterpret_cast<decltype(name)*>(dlsym((library)(), #name)))

namespace halfturn::gpu {

void* open_library(std::string const& name);
void* driver();

/// As in check.h, for a call of the driver.
void check(CUresult status, char const* doing);

}  // namespace halfturn::gpu
