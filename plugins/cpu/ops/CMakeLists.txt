target_sources(cpu_core PRIVATE
  cast_loops.cpp
  elementwise.cpp
  gather.cpp
  generators.cpp
  kernels.cpp
  loop_nest.cpp
  movement.cpp
  plain_loops.cpp
  reductions.cpp)
gearshift_simd_sources(cpu_core vector_loops.cpp)
