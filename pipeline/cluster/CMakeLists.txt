halfturn_library(cluster PUBLIC halfturn_backend halfturn_engine halfturn_file_recon
  PRIVATE ${CMAKE_DL_LIBS})
