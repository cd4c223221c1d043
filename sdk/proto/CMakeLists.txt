find_package(Protobuf REQUIRED)

# One command, so that asking for either header, as the linter does, gives both.
set(protos compile_cache.proto onnx_subset.proto)
set(generated compile_cache.pb.cc compile_cache.pb.h onnx_subset.pb.cc onnx_subset.pb.h)
add_custom_command(OUTPUT ${generated} DEPENDS ${protos}
  COMMAND protobuf::protoc --cpp_out . --proto_path "${CMAKE_CURRENT_SOURCE_DIR}" ${protos})

add_library(gearshift_onnx STATIC ${generated})
target_include_directories(gearshift_onnx PUBLIC include)
target_include_directories(gearshift_onnx SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(gearshift_onnx PUBLIC Gearshift::sdk protobuf::libprotobuf-lite)
# Generated code is not ours to keep free of warnings.
target_compile_options(gearshift_onnx PRIVATE -w)
set_target_properties(gearshift_onnx PROPERTIES UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)
