cmake_minimum_required(VERSION 3.25)
project(feature LANGUAGES C CXX)
find_package(Gearshift 0.4 REQUIRED COMPONENTS io)
gearshift_plugin_defaults()

gearshift_add_testable_plugin(feature
  SOURCES
    feature_table.cpp
    known_features.cpp
    negotiator.cpp
    query.cpp
    report_step.cpp
  LIBRARIES Gearshift::io)
