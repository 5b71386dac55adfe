#include "server/process.h"

#include <malloc.h>

namespace halfturn::server {

std::string_view version() { return HALFTURN_VERSION; }

void keep_large_allocations() {
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 1 << 30);
  mallopt(M_TOP_PAD, 64 << 20);  // Keeps a thread's arena from unmapping a heap that falls empty.
}

}  // namespace halfturn::server
