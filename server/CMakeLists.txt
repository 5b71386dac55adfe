find_package(tomlplusplus CONFIG REQUIRED)

halfturn_library(server
  PUBLIC halfturn_proto halfturn_settings
  PRIVATE halfturn_backend $<TARGET_NAME_IF_EXISTS:halfturn_cpu> tomlplusplus::tomlplusplus)
set_source_files_properties(process.cpp PROPERTIES
  COMPILE_DEFINITIONS HALFTURN_VERSION="${PROJECT_VERSION}")
