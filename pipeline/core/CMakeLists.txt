find_package(fmt CONFIG REQUIRED GLOBAL)
find_package(Threads REQUIRED GLOBAL)
halfturn_library(core NUMERIC PUBLIC fmt::fmt Threads::Threads)
