#include "pipeline/cluster/mpi_module.h"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <string_view>

#include "pipeline/core/error.h"

namespace halfturn::cluster {
namespace {

std::string_view variable(char const* name) {
  char const* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool counts_several(char const* name) { return !variable(name).empty() && variable(name) != "1"; }

}  // namespace

bool launched_with_others() {
  if (variable("HALFTURN_MPI") == "off") return false;
  // Open MPI's mpirun; MPICH's, and srun with PMI-2; srun with PMIx.
  if (!variable("OMPI_COMM_WORLD_SIZE").empty()) return counts_several("OMPI_COMM_WORLD_SIZE");
  return counts_several("PMI_SIZE") ||
         (!variable("PMIX_RANK").empty() && counts_several("SLURM_STEP_NUM_TASKS"));
}

MakeNetworkFunction& load_mpi_module() {
  auto const program = std::filesystem::read_symlink("/proc/self/exe");
  auto const path = program.parent_path().parent_path() / "lib" / "libhalfturn_mpi.so";
  if (!std::filesystem::exists(path)) {
    fail(ErrorCode::kUnavailable,
         "this build has no MPI module ({} is missing): install halfturn-mpi, or build where MPI "
         "is installed",
         path.string());
  }
  // Global and never closed, since MPI loads plugins of its own.
  void* module = dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL);
  void* make = module != nullptr ? dlsym(module, "halfturn_make_network") : nullptr;
  if (make == nullptr) {
    fail(ErrorCode::kUnavailable, "the MPI module could not be loaded: {}", dlerror());
  }
  return *reinterpret_cast<MakeNetworkFunction*>(make);
}

}  // namespace halfturn::cluster
