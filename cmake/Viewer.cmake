# halfturn_viewer_files: the built clients/web, as the data that server/http/viewer_files.h declares.

set(web ${PROJECT_SOURCE_DIR}/clients/web)
file(GLOB_RECURSE viewer_inputs CONFIGURE_DEPENDS ${web}/src/* ${PROJECT_SOURCE_DIR}/proto/*.proto)
list(APPEND viewer_inputs ${PROJECT_SOURCE_DIR}/scripts/viewer
  ${web}/index.html ${web}/package-lock.json ${web}/tsconfig.json ${web}/vite.config.ts)

# Where npm is missing or fails, the script writes a source without files and no stamp. So the
# daemon is built all the same, and the next build tries again.
set(viewer_source ${CMAKE_CURRENT_BINARY_DIR}/viewer_files.cpp)
add_custom_command(OUTPUT ${viewer_source}.stamp BYPRODUCTS ${viewer_source}
  COMMAND ${CMAKE_COMMAND} -E env PROTOC=$<TARGET_FILE:protobuf::protoc>
    ${PROJECT_SOURCE_DIR}/scripts/viewer $<IF:$<BOOL:${HALFTURN_VIEWER}>,embed,omit> ${viewer_source}
  DEPENDS ${viewer_inputs}
  COMMENT "Building the viewer"
  VERBATIM)
add_library(halfturn_viewer_files STATIC ${viewer_source} ${viewer_source}.stamp)
target_include_directories(halfturn_viewer_files PRIVATE ${PROJECT_SOURCE_DIR})
