cmake_minimum_required(VERSION 3.25)
project(checkpoint LANGUAGES C CXX)
find_package(Gearshift 0.4 REQUIRED COMPONENTS io onnx steps)
gearshift_plugin_defaults()

find_package(fmt REQUIRED)
find_package(CURL 7.85)
find_package(OpenSSL COMPONENTS Crypto)
if(NOT CURL_FOUND OR NOT OPENSSL_FOUND)
  message(WARNING "The checkpoint plugin is left out: it needs libcurl 7.85 and OpenSSL")
  return()
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS
  architectures/*.cpp builder/*.cpp files/*.cpp hub/*.cpp source/*.cpp weights/*.cpp)
gearshift_add_testable_plugin(checkpoint SOURCES ${sources}
  LIBRARIES Gearshift::io Gearshift::onnx Gearshift::steps fmt::fmt CURL::libcurl OpenSSL::Crypto)

# These touch every weight. With no fused operations, every processor makes the same bytes.
set_source_files_properties(
  weights/conversions.cpp weights/grid_search.cpp weights/quantise.cpp weights/random.cpp
  PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=off;-fno-trapping-math;-fopenmp-simd")
