find_package(PkgConfig REQUIRED)
pkg_check_modules(FFTW3 REQUIRED IMPORTED_TARGET GLOBAL fftw3)
halfturn_library(reference NUMERIC PUBLIC halfturn_recon PRIVATE PkgConfig::FFTW3)
