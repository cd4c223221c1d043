target_sources(cpu_core PRIVATE
  cache.cpp core.cpp fused.cpp group_query.cpp multi_head.cpp plain.cpp recurrent.cpp rotary.cpp
  standard.cpp)
gearshift_simd_sources(cpu_core routines.cpp)
