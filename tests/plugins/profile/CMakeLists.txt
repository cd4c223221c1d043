gearshift_test(profile_test
  SOURCES profiler_test.cpp
  LIBRARIES profile_core test_host test_support
  DEPENDS cpu_plugin hybrid_plugin lowering_plugin profile_plugin)
