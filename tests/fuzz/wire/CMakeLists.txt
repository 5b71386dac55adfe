add_library(halfturn_wire_fuzzing STATIC stream_check.cpp)
target_link_libraries(halfturn_wire_fuzzing PUBLIC halfturn_wire)

foreach(decoder array10 dectris_v1 dectris_v2 tomopackets)
  halfturn_fuzz(${decoder} halfturn_wire_fuzzing)
endforeach()
