find_package(nlohmann_json REQUIRED)
set(fixtures "${PROJECT_BINARY_DIR}/tests/fixtures")

gearshift_add_plugin(fixture_probe NAME probe SOURCES fixtures/probe.cpp FOLDER "${fixtures}")
target_link_libraries(fixture_probe PRIVATE nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
target_compile_options(fixture_probe PRIVATE -O0)

# Not made by gearshift_add_plugin, which would refuse to link them.
foreach(name no_entry sanitized unresolved)
  add_library(fixture_${name} MODULE fixtures/unloadable.c)
  target_link_libraries(fixture_${name} PRIVATE Gearshift::sdk)
  set_target_properties(fixture_${name} PROPERTIES
    PREFIX "" OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY "${fixtures}")
endforeach()
target_compile_definitions(fixture_sanitized PRIVATE NEEDED=__msan_init)
target_compile_definitions(fixture_unresolved PRIVATE NEEDED=absent_function)

list(TRANSFORM GEARSHIFT_PLUGINS APPEND _plugin OUTPUT_VARIABLE plugins)
gearshift_test(framework_test
  SOURCES command_test.cpp discovery_test.cpp examples_test.cpp host_test.cpp pipeline_test.cpp
          sandbox.cpp
  LIBRARIES nlohmann_json::nlohmann_json test_host test_support
  DEPENDS gearshift example_embed example_greet example_soft_clip fixture_no_entry fixture_probe
          fixture_sanitized fixture_unresolved ${plugins})
target_compile_definitions(framework_test PRIVATE
  BUILD_FOLDER="${PROJECT_BINARY_DIR}" SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")
