cmake_minimum_required(VERSION 3.25)
project(halfturn VERSION 0.1.0 DESCRIPTION "Live X-ray tomography" LANGUAGES C CXX)

option(HALFTURN_CUDA "Build the CUDA backend where a CUDA compiler is found" ON)
option(HALFTURN_MPI "Build the module for several machines where MPI is found" ON)
option(HALFTURN_VIEWER "Build the browser viewer into the daemon where npm is found" ON)
option(HALFTURN_TESTS "Build the tests and benchmarks" ON)
set(HALFTURN_WERROR OFF CACHE STRING
  "Treat compiler warnings as errors: ON, OFF, or AUTO (only with the compiler that CI uses)")

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(Toolchain)
include(Sanitize)
include(Components)

add_subdirectory(pipeline)
add_subdirectory(proto)
add_subdirectory(server)
add_subdirectory(clients)
if(HALFTURN_CUDA)
  add_subdirectory(gpu)
endif()
if(HALFTURN_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

include(Install)
