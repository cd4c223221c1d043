cmake_minimum_required(VERSION 3.25)
project(serve LANGUAGES C CXX)
find_package(Gearshift 0.3 REQUIRED COMPONENTS io steps)
gearshift_plugin_defaults()

find_package(Boost 1.74 CONFIG)
find_package(prometheus-cpp CONFIG)
if(NOT Boost_FOUND OR NOT prometheus-cpp_FOUND)
  message(WARNING "The serve plugin is left out: it needs Boost 1.74 and prometheus-cpp")
  return()
endif()
find_package(simdjson REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
gearshift_add_testable_plugin(serve SOURCES ${sources}
  LIBRARIES Gearshift::steps Boost::headers prometheus-cpp::core simdjson::simdjson)

# Beast takes as long to compile as all the rest, and seldom changes.
set_source_files_properties(http/server.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
