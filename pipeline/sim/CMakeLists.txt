find_package(TBB CONFIG REQUIRED)
halfturn_library(sim NUMERIC PUBLIC halfturn_frame halfturn_geometry PRIVATE TBB::tbb)
