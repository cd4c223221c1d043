cmake_minimum_required(VERSION 3.25)
project(dealer LANGUAGES CXX)

include(local.cmake OPTIONAL)
find_package(Gearshift 0.2 REQUIRED HINTS ${GEARSHIFT_HINT})

gearshift_find_sources(sources)
gearshift_add_plugin(plugin NAME dealer MANIFEST manifest.json SOURCES ${sources})

enable_testing()
add_test(NAME check COMMAND Gearshift::command plugins check $<TARGET_FILE:plugin>)
add_test(NAME pipeline COMMAND Gearshift::command run "${PROJECT_SOURCE_DIR}/pipeline.yaml"
  --plugin-path $<TARGET_FILE_DIR:plugin> --json)
# The sample load can be spread evenly.
set_tests_properties(pipeline PROPERTIES PASS_REGULAR_EXPRESSION [["imbalance": 1\.0,]])
