# The planner's benchmark uses these problems too.
add_library(hotspot_test_problems INTERFACE)
target_include_directories(hotspot_test_problems INTERFACE .)
target_link_libraries(hotspot_test_problems INTERFACE hotspot_policies)
target_compile_definitions(hotspot_test_problems INTERFACE
  EXPERT_LOAD_SAMPLES="${PROJECT_SOURCE_DIR}/../shared/data/expert-load")

gearshift_test(hotspot_policies_test
  SOURCES baselines_test.cpp policies_test.cpp LIBRARIES hotspot_test_problems)
