target_sources(cpu_core PRIVATE
  conv.cpp convolution.cpp norms.cpp plain_windows.cpp pool.cpp resize.cpp sampling.cpp winograd.cpp)
gearshift_simd_sources(cpu_core routines.cpp)
