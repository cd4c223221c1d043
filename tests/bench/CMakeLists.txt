# Builds NAME.cpp, if the plugin that LIBRARY belongs to is being built.
function(gearshift_benchmark name library)
  if(TARGET ${library})
    find_package(benchmark REQUIRED)
    add_executable(${name} ${name}.cpp)
    target_link_libraries(${name} PRIVATE ${library} benchmark::benchmark_main)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
  endif()
endfunction()

gearshift_benchmark(kernel_bench cpu_harness)
gearshift_benchmark(planner_bench hotspot_test_problems)
