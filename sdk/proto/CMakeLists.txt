find_package(Protobuf REQUIRED)

add_library(gearshift_onnx STATIC onnx_subset.proto)
protobuf_generate(TARGET gearshift_onnx)
target_include_directories(gearshift_onnx PUBLIC include)
target_include_directories(gearshift_onnx SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(gearshift_onnx PUBLIC Gearshift::sdk protobuf::libprotobuf-lite)
# Generated code is not ours to keep free of warnings.
target_compile_options(gearshift_onnx PRIVATE -w)
set_target_properties(gearshift_onnx PROPERTIES UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)
