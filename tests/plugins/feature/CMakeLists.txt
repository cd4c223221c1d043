gearshift_add_plugin(probe_plugin
  NAME probe SOURCES probe.cpp FOLDER "${PROJECT_BINARY_DIR}/tests/probe")

gearshift_test(feature_test
  SOURCES negotiator_test.cpp
  LIBRARIES test_host
  DEPENDS feature_plugin probe_plugin)
target_compile_definitions(feature_test PRIVATE PROBE_FOLDER="${PROJECT_BINARY_DIR}/tests/probe")
