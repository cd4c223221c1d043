cmake_minimum_required(VERSION 3.25)
project(load_log LANGUAGES C)

include(local.cmake OPTIONAL)
find_package(Gearshift 0.2 REQUIRED HINTS ${GEARSHIFT_HINT})

gearshift_find_sources(sources)
gearshift_add_plugin(plugin NAME load_log MANIFEST manifest.json SOURCES ${sources})

enable_testing()
add_test(NAME check COMMAND Gearshift::command plugins check $<TARGET_FILE:plugin>
  --sample "${PROJECT_SOURCE_DIR}/sample.log")
add_test(NAME pipeline COMMAND Gearshift::command run "${PROJECT_SOURCE_DIR}/pipeline.yaml"
  --plugin-path $<TARGET_FILE_DIR:plugin> --json)
# The hottest expert's counts in the two windows add up.
set_tests_properties(pipeline PROPERTIES PASS_REGULAR_EXPRESSION [["load": 170]])
