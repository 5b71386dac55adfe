halfturn_library(backend NUMERIC PUBLIC halfturn_kernels PRIVATE ${CMAKE_DL_LIBS})
