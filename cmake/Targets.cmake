# One of our own plugins: plugin.cpp and manifest.json make NAME.so, and the other sources make
# NAME_core, which tests can link. Its only include paths are its own folder and the SDK.
function(gearshift_builtin_plugin name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_library(${name}_core STATIC ${arg_SOURCES})
  target_include_directories(${name}_core PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
  target_link_libraries(${name}_core PUBLIC Gearshift::sdk ${arg_LIBRARIES})

  gearshift_add_plugin(${name}_plugin
    NAME ${name} MANIFEST manifest.json SOURCES plugin.cpp FOLDER "${GEARSHIFT_PLUGIN_FOLDER}")
  target_link_libraries(${name}_plugin PRIVATE ${name}_core)
endfunction()

# A GoogleTest program, built after the targets in DEPENDS, such as the plugins that it loads.
function(gearshift_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES;DEPENDS")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE GTest::gmock GTest::gtest_main ${arg_LIBRARIES})
  # The libraries under test stay optimised; their tests build twice as fast without.
  target_compile_options(${name} PRIVATE -O0)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
  if(arg_DEPENDS)
    add_dependencies(${name} ${arg_DEPENDS})
  endif()
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
    PROPERTIES LABELS ${name} TIMEOUT 300)
endfunction()
