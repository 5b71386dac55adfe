option(HALFTURN_LIBFUZZER "Link the targets in tests/fuzz with libFuzzer: see the fuzz preset" OFF)

# halfturn_fuzz(NAME libs...)
# Builds NAME_fuzz from NAME.cpp, which defines what harness.h declares. Without libFuzzer, it is a
# CTest test that checks the seeds and a fixed series of their mutations.
function(halfturn_fuzz name)
  add_executable(${name}_fuzz ${name}.cpp)
  target_link_libraries(${name}_fuzz PRIVATE halfturn_fuzz_driver ${ARGN})
  set_target_properties(${name}_fuzz PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  if(HALFTURN_LIBFUZZER)
    target_link_options(${name}_fuzz PRIVATE -fsanitize=fuzzer)
  else()
    add_test(NAME ${name}_fuzz COMMAND ${name}_fuzz)
  endif()
endfunction()

add_library(halfturn_fuzz_driver OBJECT driver.cpp)
target_include_directories(halfturn_fuzz_driver PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_definitions(halfturn_fuzz_driver PRIVATE
  HALFTURN_LIBFUZZER=$<BOOL:${HALFTURN_LIBFUZZER}>)

halfturn_add_subdirectories()
