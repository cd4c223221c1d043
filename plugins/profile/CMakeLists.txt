cmake_minimum_required(VERSION 3.25)
project(profile LANGUAGES C CXX)
find_package(Gearshift 0.4 REQUIRED COMPONENTS io)
gearshift_plugin_defaults()

find_package(fmt REQUIRED)

gearshift_add_testable_plugin(profile
  SOURCES
    attributes.cpp
    chrome_trace.cpp
    details.cpp
    interface.cpp
    rank_record.cpp
    recorder.cpp
    summary.cpp
  LIBRARIES Gearshift::io fmt::fmt)
