# The messages of ONNX files. Each plugin links a private copy.
find_package(Protobuf REQUIRED)

gearshift_add_messages(gearshift_onnx onnx_subset.proto)
add_library(Gearshift::onnx ALIAS gearshift_onnx)
set_target_properties(gearshift_onnx PROPERTIES EXPORT_NAME onnx)
target_include_directories(gearshift_onnx PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>")
target_link_libraries(gearshift_onnx PUBLIC Gearshift::sdk)
