target_sources(cpu_core PRIVATE
  algebra.cpp
  cast_loops.cpp
  elementwise.cpp
  gather.cpp
  generators.cpp
  kernels.cpp
  lines.cpp
  loop_nest.cpp
  movement.cpp
  padding.cpp
  plain_loops.cpp
  real_loops.cpp
  reductions.cpp
  scatter.cpp
  selection.cpp)
gearshift_simd_sources(cpu_core vector_loops.cpp)
