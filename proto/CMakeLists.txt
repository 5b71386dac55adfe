# halfturn_proto: C++ for every .proto below this folder, included as "halfturn/v1/NAME.pb.h".
# halfturn_python_stubs: the same for Python, in build/python.
find_package(Protobuf CONFIG QUIET GLOBAL) # conda-forge has a config file, and Debian has none.
if(NOT Protobuf_FOUND)
  find_package(Protobuf MODULE REQUIRED GLOBAL)
endif()
find_package(gRPC CONFIG REQUIRED GLOBAL)

file(GLOB_RECURSE protos CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.proto)
list(TRANSFORM protos PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/ OUTPUT_VARIABLE proto_paths)
set(python_dir ${PROJECT_BINARY_DIR}/python)
file(MAKE_DIRECTORY ${python_dir})

foreach(proto IN LISTS protos)
  string(REGEX REPLACE "\\.proto$" "" stem ${proto})
  set(outputs ${stem}.pb.h ${stem}.pb.cc)
  set(cpp_flags --cpp_out=${CMAKE_CURRENT_BINARY_DIR})
  file(STRINGS ${proto} services REGEX "^service ")
  if(services)
    list(APPEND outputs ${stem}.grpc.pb.h ${stem}.grpc.pb.cc)
    list(APPEND cpp_flags --grpc_out=${CMAKE_CURRENT_BINARY_DIR}
      --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>)
  endif()
  add_custom_command(OUTPUT ${outputs}
    COMMAND protobuf::protoc -I${CMAKE_CURRENT_SOURCE_DIR} ${cpp_flags} ${proto}
    DEPENDS ${proto_paths}
    COMMENT "Generating C++ for ${proto}"
    VERBATIM)
  list(APPEND sources ${outputs})
  list(APPEND python_outputs ${python_dir}/${stem}_pb2.py)
endforeach()

add_library(halfturn_proto STATIC ${sources})
target_link_libraries(halfturn_proto PUBLIC protobuf::libprotobuf gRPC::grpc++)
target_include_directories(halfturn_proto SYSTEM PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}>)

add_custom_command(OUTPUT ${python_outputs}
  COMMAND protobuf::protoc -I${CMAKE_CURRENT_SOURCE_DIR} --python_out=${python_dir}
    --grpc_python_out=${python_dir}
    --plugin=protoc-gen-grpc_python=$<TARGET_FILE:gRPC::grpc_python_plugin> ${protos}
  DEPENDS ${proto_paths}
  COMMENT "Generating Python for the API"
  VERBATIM)
add_custom_target(halfturn_python_stubs ALL DEPENDS ${python_outputs})
