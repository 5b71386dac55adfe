# `cmake --install` gives the program and the CUDA module. The component `checks`, which is
# installed only on request, adds those of the benchmark and test programs that have been built.

install(TARGETS halfturn RUNTIME DESTINATION bin OPTIONAL)

if(TARGET halfturn_cuda)
  # The toolkit's libraries are often not on the loader's path.
  set_target_properties(halfturn_cuda PROPERTIES
    INSTALL_RPATH "$ORIGIN;/usr/local/cuda/lib64" INSTALL_RPATH_USE_LINK_PATH ON)
  # Never lib64: the program looks for it in ../lib.
  install(TARGETS halfturn_cuda LIBRARY DESTINATION lib)
endif()

get_property(checks GLOBAL PROPERTY HALFTURN_TEST_PROGRAMS)
foreach(program IN LISTS checks ITEMS halfturn-bench)
  if(TARGET ${program})
    install(TARGETS ${program} RUNTIME DESTINATION bin COMPONENT checks EXCLUDE_FROM_ALL OPTIONAL)
  endif()
endforeach()
