find_package(fmt CONFIG REQUIRED GLOBAL)
find_package(Threads REQUIRED GLOBAL)
halfturn_library(core NUMERIC PUBLIC fmt::fmt Threads::Threads)
if(fmt_VERSION VERSION_GREATER_EQUAL 11)
  # These releases have moved fmt::format and fmt::join out of the headers where Debian's has them.
  target_compile_definitions(halfturn_core PUBLIC FMT_DEPRECATED_HEAVY_CORE)
  target_compile_options(halfturn_core PUBLIC $<$<COMPILE_LANGUAGE:CXX>:--include=fmt/ranges.h>)
endif()
