find_package(CUDAToolkit REQUIRED)
set(CMAKE_CUDA_STANDARD 20)
if(CMAKE_VERSION VERSION_LESS 3.25.2) # Which does not know the flag.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.cu)
list(FILTER sources EXCLUDE REGEX "/hopper_[a-z]+\\.cu$")
add_library(halfturn_cuda MODULE ${sources} $<TARGET_OBJECTS:halfturn_cuda_hopper>)

# Warpgroup matrix instructions exist on sm_90a alone.
add_library(halfturn_cuda_hopper OBJECT kernels/hopper_cone.cu kernels/hopper_stack.cu)
set_target_properties(halfturn_cuda_hopper PROPERTIES CUDA_ARCHITECTURES OFF)
target_compile_options(halfturn_cuda_hopper PRIVATE -gencode=arch=compute_90a,code=sm_90a)

foreach(target IN ITEMS halfturn_cuda halfturn_cuda_hopper)
  target_link_libraries(${target} PRIVATE halfturn_compute CUDA::cufft CUDA::cudart_static)
  set_target_properties(${target} PROPERTIES CUDA_VISIBILITY_PRESET hidden)
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;-lineinfo>")
  if(HALFTURN_WERROR)
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings>)
  endif()
endforeach()
