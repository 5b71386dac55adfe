find_package(GTest CONFIG REQUIRED)
halfturn_add_subdirectories()
