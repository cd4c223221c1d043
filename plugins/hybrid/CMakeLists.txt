cmake_minimum_required(VERSION 3.25)
project(hybrid LANGUAGES C CXX)
find_package(Gearshift 0.4 REQUIRED)
gearshift_plugin_defaults()

gearshift_add_testable_plugin(hybrid
  SOURCES
    added_gears.cpp
    async_run.cpp
    build.cpp
    executor_pool.cpp
    janitor.cpp
    managed_graph.cpp
    manager.cpp
    options/graph_options.cpp
    options/shape_plan.cpp
    options/shape_syntax.cpp
    options/symbolic_gears.cpp
    options/tokens.cpp
    router.cpp
    run_order.cpp
    shape_table.cpp
    shifting/census.cpp
    shifting/gear_note.cpp
    shifting/shifter.cpp
    workers.cpp
  LIBRARIES Threads::Threads)
