cmake_minimum_required(VERSION 3.25)
project(Gearshift VERSION 0.1.0 LANGUAGES C CXX)

# The full list stays out of the cache, so that an existing build folder picks up a new plugin.
set(GEARSHIFT_PLUGINS "" CACHE STRING "The plugins to build; empty for all")
if(NOT GEARSHIFT_PLUGINS)
  set(GEARSHIFT_PLUGINS cpu lowering hybrid model hotspot distributed)
endif()
option(GEARSHIFT_TESTS "Build the tests, examples and benchmarks" OFF)
include(cmake/Toolchain.cmake)
include(cmake/Targets.cmake)

add_subdirectory(sdk)
add_subdirectory(framework)
foreach(plugin IN LISTS GEARSHIFT_PLUGINS)
  add_subdirectory(plugins/${plugin})
endforeach()

if(GEARSHIFT_TESTS)
  enable_testing()
  add_subdirectory(sdk/examples)
  add_subdirectory(tests)
endif()
