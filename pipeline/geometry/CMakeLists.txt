halfturn_library(geometry NUMERIC PUBLIC halfturn_core)
