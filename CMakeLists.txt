cmake_minimum_required(VERSION 3.25)
project(Gearshift VERSION 0.4.0 LANGUAGES C CXX
  DESCRIPTION "Runs checkpoints and ONNX models on CPUs and GPUs, and balances their experts")

# The full list stays out of the cache, so that an existing build folder picks up a new plugin.
set(GEARSHIFT_PLUGINS "" CACHE STRING "The plugins to build; empty for all")
if(NOT GEARSHIFT_PLUGINS)
  set(GEARSHIFT_PLUGINS cpu gpu feature lowering hybrid profile model hotspot distributed
    checkpoint tokenizer text serve conformance)
endif()
option(GEARSHIFT_TESTS "Build the tests, examples and benchmarks" OFF)
option(GEARSHIFT_PYTHON "Build the Python package, in python/ of the build folder" OFF)
include(cmake/Toolchain.cmake)
include(cmake/Targets.cmake)

add_subdirectory(sdk)
add_subdirectory(framework)
foreach(plugin IN LISTS GEARSHIFT_PLUGINS)
  add_subdirectory(plugins/${plugin})
endforeach()
include(cmake/Install.cmake)
include(cmake/Package.cmake)

if(GEARSHIFT_PYTHON)
  add_subdirectory(sdk/python)
endif()
if(GEARSHIFT_TESTS)
  enable_testing()
  add_subdirectory(sdk/examples)
  add_subdirectory(tests)
endif()
