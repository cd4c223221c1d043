if(TARGET cpu_harness)
  find_package(benchmark REQUIRED)
  add_executable(kernel_bench kernel_bench.cpp)
  target_link_libraries(kernel_bench PRIVATE cpu_harness benchmark::benchmark_main)
  set_target_properties(kernel_bench PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
endif()
