#include "server/process.h"

#include <malloc.h>
#include <sys/resource.h>

#include <thread>

#include "pipeline/core/error.h"

namespace halfturn::server {

std::string_view version() { return HALFTURN_VERSION; }

void keep_large_allocations() {
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 1 << 30);
  mallopt(M_TOP_PAD, 64 << 20);  // Keeps a thread's arena from unmapping a heap that falls empty.
}

void require_address_space() {
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return;
  mallopt(M_ARENA_MAX, 4);  // Each reserves 64 MiB, and there would be eight for each core.
  // The budgets take half of the limit. The rest is for the libraries, the arenas and the stacks.
  std::size_t const needed = (std::size_t{2048} + 32 * std::thread::hardware_concurrency()) << 20;
  if (limit.rlim_cur >= needed) return;
  fail(ErrorCode::kResourceExhausted,
       "the address space is limited to {}, and a daemon needs {}: raise `ulimit -v`",
       format_bytes(static_cast<double>(limit.rlim_cur)),
       format_bytes(static_cast<double>(needed)));
}

void allow_many_descriptors() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace halfturn::server
