# The steps are tested through the command, in tests/e2e.
gearshift_test(hotspot_store_test
  SOURCES store_test.cpp
  LIBRARIES hotspot_store test_host test_support)
