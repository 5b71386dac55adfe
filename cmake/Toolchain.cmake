# Compilers, flags and output folders.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON) # The CUDA module links parts of pipeline/.
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_INSTALL_RPATH "$ORIGIN/../lib")
# Components that do arithmetic on pixels raise this to -O3: see halfturn_library.
set(CMAKE_CXX_FLAGS_RELEASE "-O1 -DNDEBUG")

# RPATH, unlike RUNPATH, also covers indirect dependencies, which a bundle needs.
add_link_options(LINKER:--disable-new-dtags)
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-missing-field-initializers>")
# AUTO gives developers CI's flags, and so a compiler cache that both can use, while a warning that
# is new in another compiler stops nobody's build.
if(HALFTURN_WERROR STREQUAL "AUTO" AND
   NOT "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}" MATCHES "^GNU 12\\.")
  set(HALFTURN_WERROR OFF)
endif()
if(HALFTURN_WERROR)
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Werror>)
endif()

find_program(HALFTURN_CCACHE ccache)
if(HALFTURN_CCACHE)
  # Relative paths in the hash let every checkout share one cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER
    env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${HALFTURN_CCACHE})
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
endif()

include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=mold HALFTURN_HAS_MOLD)
if(HALFTURN_HAS_MOLD)
  add_link_options($<$<LINK_LANGUAGE:CXX>:-fuse-ld=mold>)
endif()

if(HALFTURN_CUDA)
  include(Cuda)
endif()
