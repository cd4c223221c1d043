add_subdirectory(operators)

add_library(lowering_fixture STATIC session.cpp watched_host.cpp)
target_link_libraries(lowering_fixture PUBLIC lowering_core test_host test_support GTest::gmock)
target_compile_options(lowering_fixture PRIVATE -O0)

gearshift_test(lowering_test
  SOURCES
    allocators_test.cpp
    cache_test.cpp
    frames_test.cpp
    import_test.cpp
    kv_cache_test.cpp
    lowered_run_test.cpp
    registries_test.cpp
    weights_test.cpp
  LIBRARIES lowering_fixture
  DEPENDS cpu_plugin)

# A program of its own, so that the sanitizer builds have little to compile.
gearshift_test(lowering_streams_test
  SOURCES abilities_test.cpp streams_test.cpp
  LIBRARIES lowering_fixture
  DEPENDS cpu_plugin example_toy feature_plugin hybrid_plugin lowering_plugin)
target_compile_definitions(lowering_streams_test PRIVATE
  EXAMPLES_FOLDER="${PROJECT_BINARY_DIR}/examples")
