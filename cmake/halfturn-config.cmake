# find_package(halfturn) gives halfturn::client, the C++ client of the daemon.

include(CMakeFindDependencyMacro)
find_package(Protobuf CONFIG QUIET) # conda-forge has a config file, and Debian has none.
if(NOT Protobuf_FOUND)
  find_dependency(Protobuf MODULE)
endif()
find_dependency(gRPC CONFIG)

include(${CMAKE_CURRENT_LIST_DIR}/halfturn-targets.cmake)
