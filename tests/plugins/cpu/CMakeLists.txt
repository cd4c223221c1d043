add_library(cpu_harness STATIC harness.cpp)
target_include_directories(cpu_harness PUBLIC .)
target_link_libraries(cpu_harness PUBLIC cpu_core)

# A library of its own, so that its loops are optimised.
add_library(cpu_reference STATIC reference.cpp)
target_link_libraries(cpu_reference PUBLIC cpu_harness GTest::gtest)
gearshift_simd_sources(cpu_reference math_probe.cpp)

gearshift_test(cpu_test
  SOURCES
    attention_test.cpp
    backend_test.cpp
    math_test.cpp
    product_test.cpp
    rows_test.cpp
    thread_pool_test.cpp
  LIBRARIES cpu_reference)

add_subdirectory(ops)
