cmake_minimum_required(VERSION 3.25)
project(late_norms LANGUAGES CXX)

include(local.cmake OPTIONAL)
find_package(Gearshift 0.3 REQUIRED HINTS ${GEARSHIFT_HINT})

gearshift_find_sources(sources)
gearshift_add_plugin(plugin NAME late_norms MANIFEST manifest.json SOURCES ${sources})

enable_testing()
# The graph gives the logits that transformers gave.
add_test(NAME check COMMAND Gearshift::command plugins check $<TARGET_FILE:plugin>
  --sample "${PROJECT_SOURCE_DIR}/sample")
add_test(NAME pipeline COMMAND Gearshift::command run "${PROJECT_SOURCE_DIR}/pipeline.yaml"
  --plugin-path $<TARGET_FILE_DIR:plugin>)
