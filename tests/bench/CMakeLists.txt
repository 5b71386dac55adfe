find_package(CLI11 CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(halfturn-bench ${sources})
target_link_libraries(halfturn-bench PRIVATE
  CLI11::CLI11
  halfturn_cpu
  halfturn_preprocess
  halfturn_recon
  halfturn_reference
)
