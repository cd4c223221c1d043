cmake_minimum_required(VERSION 3.25)
project(conformance LANGUAGES C CXX)
find_package(Gearshift 0.4 REQUIRED COMPONENTS io)
gearshift_plugin_defaults()

gearshift_add_testable_plugin(conformance
  SOURCES
    abilities.cpp
    architectures.cpp
    backends.cpp
    load_readers.cpp
    operators.cpp
    policies.cpp
    probe_node.cpp
    probe_search.cpp
    steps.cpp
    tables.cpp
    words.cpp
  LIBRARIES Gearshift::io ${CMAKE_DL_LIBS})
