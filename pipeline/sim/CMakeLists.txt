find_package(TBB CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
halfturn_library(sim NUMERIC PUBLIC halfturn_frame halfturn_geometry
  PRIVATE TBB::tbb nlohmann_json::nlohmann_json)
