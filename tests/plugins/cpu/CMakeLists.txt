add_library(cpu_harness STATIC harness.cpp)
target_include_directories(cpu_harness PUBLIC .)
target_link_libraries(cpu_harness PUBLIC cpu_core)

add_subdirectory(ops)
