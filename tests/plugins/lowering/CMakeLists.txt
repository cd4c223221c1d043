add_subdirectory(operators)

gearshift_test(lowering_test
  SOURCES
    allocators_test.cpp
    frames_test.cpp
    import_test.cpp
    lowered_run_test.cpp
    session.cpp
    watched_host.cpp
    weights_test.cpp
  LIBRARIES lowering_core test_host test_support
  DEPENDS cpu_plugin)
