cmake_minimum_required(VERSION 3.25)
project(text LANGUAGES C CXX)
find_package(Gearshift 0.4 REQUIRED COMPONENTS steps)
gearshift_plugin_defaults()

file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
gearshift_add_testable_plugin(text SOURCES ${sources} LIBRARIES Gearshift::steps)
