cmake_minimum_required(VERSION 3.25)
project(checkpoint LANGUAGES C CXX)
find_package(Gearshift 0.2 REQUIRED COMPONENTS io onnx)
gearshift_plugin_defaults()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS
  architectures/*.cpp builder/*.cpp files/*.cpp hub/*.cpp source/*.cpp weights/*.cpp)
gearshift_add_testable_plugin(checkpoint SOURCES ${sources}
  LIBRARIES Gearshift::io Gearshift::onnx)
