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

# The speed benchmark compiles this itself, for the machine at hand. The target is for the lint.
add_library(speed_probes OBJECT EXCLUDE_FROM_ALL speed/probes.c)

if(TARGET MPI::MPI_CXX)
  add_executable(dispatch_bench dispatch_bench.cpp)
  target_link_libraries(dispatch_bench PRIVATE distributed_core MPI::MPI_CXX)
  # The baseline's loops are compiled like the plugin's.
  target_compile_options(dispatch_bench PRIVATE -O3 -ffp-contract=off)
  set_target_properties(dispatch_bench PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")

  set(two_ranks "${MPIEXEC_EXECUTABLE}" --allow-run-as-root --oversubscribe --bind-to none -np 2
    --mca oob_tcp_if_include lo --mca btl_tcp_if_include lo)
  add_custom_target(run_dispatch_bench USES_TERMINAL
    COMMAND ${two_ranks} $<TARGET_FILE:dispatch_bench>
    COMMAND ${two_ranks} --mca btl self,tcp --mca osc pt2pt $<TARGET_FILE:dispatch_bench>)
endif()
