halfturn_library(engine
  PUBLIC halfturn_axis halfturn_settings halfturn_recon halfturn_preprocess halfturn_backend
  PRIVATE halfturn_window)
set_source_files_properties(encode.cpp PROPERTIES
  COMPILE_OPTIONS "$<$<NOT:$<CONFIG:Debug>>:-O3;-fno-math-errno;-fno-trapping-math>")
