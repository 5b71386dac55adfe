#include "server/process.h"

#include <malloc.h>
#include <sys/resource.h>

namespace halfturn::server {

std::string_view version() { return HALFTURN_VERSION; }

void keep_large_allocations() {
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 1 << 30);
  mallopt(M_TOP_PAD, 64 << 20);  // Keeps a thread's arena from unmapping a heap that falls empty.
}

void allow_many_descriptors() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace halfturn::server
