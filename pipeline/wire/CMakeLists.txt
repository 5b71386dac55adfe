find_package(nlohmann_json CONFIG REQUIRED)
halfturn_library(wire PUBLIC halfturn_frame PRIVATE nlohmann_json::nlohmann_json)
