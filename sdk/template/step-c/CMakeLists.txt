cmake_minimum_required(VERSION 3.25)
project(starter LANGUAGES C)

include(local.cmake OPTIONAL)
find_package(Gearshift 0.2 REQUIRED HINTS ${GEARSHIFT_HINT})

gearshift_find_sources(sources)
gearshift_add_plugin(plugin NAME starter MANIFEST manifest.json SOURCES ${sources})

enable_testing()
add_test(NAME check COMMAND Gearshift::command plugins check $<TARGET_FILE:plugin>
  --sample "${PROJECT_SOURCE_DIR}/options.json")
add_test(NAME pipeline COMMAND Gearshift::command run "${PROJECT_SOURCE_DIR}/pipeline.yaml"
  --plugin-path $<TARGET_FILE_DIR:plugin> --json)
# The second step was given the first one's result.
set_tests_properties(pipeline PROPERTIES PASS_REGULAR_EXPRESSION [["hello, hello, world"]])
