find_package(nlohmann_json 3.11 REQUIRED)

set(stand_in_folder "${CMAKE_CURRENT_BINARY_DIR}/stand_in_plugins")
gearshift_add_plugin(hybrid_stand_in
  MANIFEST stand_in/manifest.json SOURCES stand_in/plugin.cpp FOLDER "${stand_in_folder}")

add_library(hybrid_fixture STATIC fixture.cpp)
target_link_libraries(hybrid_fixture PUBLIC test_host test_support GTest::gmock)
target_compile_definitions(hybrid_fixture PUBLIC STAND_IN_FOLDER="${stand_in_folder}")
target_compile_options(hybrid_fixture PRIVATE -O0)

set(plugins hybrid_plugin hybrid_stand_in)
foreach(plugin cpu_plugin lowering_plugin)
  if(TARGET ${plugin})
    list(APPEND plugins ${plugin})
  endif()
endforeach()

gearshift_test(hybrid_test
  SOURCES
    census_test.cpp
    experts_test.cpp
    failure_test.cpp
    memory_test.cpp
    methods_test.cpp
    own_kernels_test.cpp
    selection_test.cpp
    syntax_property_test.cpp
    validation_test.cpp
  LIBRARIES hybrid_core hybrid_fixture nlohmann_json::nlohmann_json test_heap_counter
  DEPENDS ${plugins})

# A program of its own, so that the ThreadSanitizer build has little to compile.
gearshift_test(hybrid_concurrency_test
  SOURCES blocking_test.cpp caller_memory_test.cpp cancellation_test.cpp idle_memory_test.cpp
    sharing_test.cpp shifting_test.cpp state_order_test.cpp
  LIBRARIES hybrid_fixture
  DEPENDS ${plugins})
