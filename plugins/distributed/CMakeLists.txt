cmake_minimum_required(VERSION 3.25)
project(distributed LANGUAGES C CXX)
find_package(Gearshift 0.4 REQUIRED COMPONENTS io)
gearshift_plugin_defaults()

find_package(fmt REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)

gearshift_add_testable_plugin(distributed
  SOURCES
    aicpu/address.cpp
    aicpu/explain.cpp
    aicpu/json_fields.cpp
    aicpu/signal.cpp
    aicpu/steps.cpp
    aicpu/task_code.cpp
    aicpu/task_file.cpp
    aicpu/task_json.cpp
    aicpu/wait_queue.cpp
    aicpu/word_text.cpp
    comm/collectives.cpp
    comm/gatherer.cpp
    comm/link.cpp
    comm/settings.cpp
    comm/signal_board.cpp
    comm/token_exchange.cpp
    comm/watchdog.cpp
    experts/feature.cpp
    experts/gathering.cpp
    experts/group.cpp
    experts/kernel.cpp
    experts/layer.cpp
    experts/mover.cpp
    experts/options.cpp
    experts/placement.cpp
    experts/proposal.cpp
    experts/rebalancer.cpp
    experts/rounds.cpp
    launch/child_process.cpp
    launch/job_environment.cpp
    launch/job_log.cpp
    launch/launch_step.cpp
    launch/loopback_library.cpp
  LIBRARIES Gearshift::io fmt::fmt ${XXHASH_LIBRARY} ${CMAKE_DL_LIBS})

# mpirun loads it, so it takes no sanitizer. The assembler puts the finished file into the plugin.
add_library(loopback_bind MODULE launch/loopback_bind.c)
set_target_properties(loopback_bind PROPERTIES
  PREFIX "" LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}" C_EXTENSIONS ON
  C_VISIBILITY_PRESET default)
target_compile_options(loopback_bind PRIVATE -fno-sanitize=all)
target_link_options(loopback_bind PRIVATE -fno-sanitize=all)
add_dependencies(distributed_core loopback_bind)
set_source_files_properties(launch/loopback_library.cpp PROPERTIES
  INCLUDE_DIRECTORIES "${CMAKE_CURRENT_BINARY_DIR}"
  OBJECT_DEPENDS "${CMAKE_CURRENT_BINARY_DIR}/loopback_bind.so"
  SKIP_UNITY_BUILD_INCLUSION ON)

# Its sums are vectorised, and round alike on every CPU.
set_source_files_properties(comm/token_exchange.cpp PROPERTIES
  COMPILE_OPTIONS "-O3;-ffp-contract=off")

# Built even with MPI, so that it stays compiled and linted, and for the Python wheel.
add_library(distributed_no_mpi OBJECT comm/no_mpi.cpp)
target_include_directories(distributed_no_mpi PRIVATE .)
target_link_libraries(distributed_no_mpi PRIVATE Gearshift::sdk)

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI COMPONENTS CXX GLOBAL)
if(MPI_CXX_FOUND)
  set(mpi_sources comm/mpi_fabric.cpp comm/mpi_job.cpp)
  target_sources(distributed_core PRIVATE ${mpi_sources})
  # The wheel links the archive without them too, so they must be objects of their own.
  set_source_files_properties(${mpi_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  target_link_libraries(distributed_core PRIVATE MPI::MPI_CXX)
else()
  message(STATUS "Without MPI, the distributed plugin will refuse to use ranks")
  target_sources(distributed_core PRIVATE $<TARGET_OBJECTS:distributed_no_mpi>)
endif()
