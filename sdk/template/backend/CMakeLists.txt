cmake_minimum_required(VERSION 3.25)
project(toy LANGUAGES CXX)

include(local.cmake OPTIONAL)
find_package(Gearshift 0.2 REQUIRED HINTS ${GEARSHIFT_HINT})

gearshift_find_sources(sources)
gearshift_add_plugin(plugin NAME toy MANIFEST manifest.json SOURCES ${sources})
find_package(Threads REQUIRED)
target_link_libraries(plugin PRIVATE Threads::Threads)

enable_testing()
add_test(NAME check COMMAND Gearshift::command plugins check $<TARGET_FILE:plugin>
  --sample "operators.toy=${PROJECT_SOURCE_DIR}/case")
add_test(NAME pipeline COMMAND Gearshift::command run "${PROJECT_SOURCE_DIR}/pipeline.yaml"
  --plugin-path $<TARGET_FILE_DIR:plugin> --json)
# The outputs were right, or the last step would not have run; and the backend had a share.
set_tests_properties(pipeline PROPERTIES PASS_REGULAR_EXPRESSION [["backend": "toy"]])
