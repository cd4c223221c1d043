gearshift_test(distributed_test SOURCES aicpu_test.cpp LIBRARIES distributed_core)

if(TARGET MPI::MPI_CXX)
  add_executable(rank_program rank_program.cpp)
  target_link_libraries(rank_program PRIVATE distributed_core test_host)
  add_dependencies(rank_program distributed_plugin) # For its manifest.
  target_compile_options(rank_program PRIVATE -O1 -ffp-contract=off)
  set_target_properties(rank_program PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")

  target_sources(distributed_test PRIVATE collectives_test.cpp)
  target_link_libraries(distributed_test PRIVATE test_host test_support)
  target_compile_definitions(distributed_test PRIVATE
    MPIRUN="${MPIEXEC_EXECUTABLE}" RANK_PROGRAM="$<TARGET_FILE:rank_program>")
  add_dependencies(distributed_test rank_program)
endif()

# Three ranks run all of this program's tests together, so ctest sees one test for each transport.
if(TARGET MPI::MPI_CXX AND "cpu" IN_LIST GEARSHIFT_PLUGINS AND "hotspot" IN_LIST GEARSHIFT_PLUGINS)
  add_executable(expert_parallel_test expert_job.cpp expert_parallel_test.cpp)
  target_link_libraries(expert_parallel_test PRIVATE
    GTest::gmock GTest::gtest_main Gearshift::onnx test_heap_counter test_host test_support)
  target_compile_options(expert_parallel_test PRIVATE -O0)
  set_target_properties(expert_parallel_test PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
  add_dependencies(expert_parallel_test
    cpu_plugin distributed_plugin hotspot_plugin hybrid_plugin lowering_plugin)

  set(on_three_ranks "${MPIEXEC_EXECUTABLE}" --allow-run-as-root --oversubscribe --bind-to none -np 3)
  add_test(NAME ExpertParallel.SharedMemory
    COMMAND ${on_three_ranks} $<TARGET_FILE:expert_parallel_test> --gtest_brief=1)
  add_test(NAME ExpertParallel.Tcp
    COMMAND ${on_three_ranks} --mca btl self,tcp --mca osc pt2pt
      -x GEARSHIFT_TRANSPORT=rma -x GEARSHIFT_ROUNDS=1000
      $<TARGET_FILE:expert_parallel_test> --gtest_brief=1 --gtest_filter=*ManyRounds*)
  set(environment
    OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_btl_tcp_if_include=lo PMIX_MCA_ptl_base_if_include=lo
    ASAN_OPTIONS=detect_leaks=0) # Open MPI leaks.
  set_tests_properties(ExpertParallel.SharedMemory ExpertParallel.Tcp PROPERTIES
    LABELS expert_parallel_test TIMEOUT 300 PROCESSORS 2 ENVIRONMENT "${environment}")
endif()
