find_package(Boost CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(prometheus-cpp CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)
find_package(tomlplusplus CONFIG REQUIRED)

include(Viewer)

halfturn_library(server
  PUBLIC halfturn_devices halfturn_live halfturn_io halfturn_proto halfturn_settings halfturn_transport
    prometheus-cpp::core
  PRIVATE
    halfturn_viewer_files
    halfturn_recording
    halfturn_steering
    Boost::headers
    gRPC::grpc++_reflection
    nlohmann_json::nlohmann_json
    OpenSSL::SSL
    spdlog::spdlog
    tomlplusplus::tomlplusplus)
set_source_files_properties(process.cpp PROPERTIES
  COMPILE_DEFINITIONS HALFTURN_VERSION="${PROJECT_VERSION}")
