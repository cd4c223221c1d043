gearshift_test(cpu_ops_test
  SOURCES cast_test.cpp elementwise_test.cpp movement_test.cpp reduction_test.cpp
  LIBRARIES cpu_harness)
