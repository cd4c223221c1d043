# For tests/e2e/test_hotspot_plan_policies.py.
gearshift_add_plugin(foreign_policies
  SOURCES foreign_policies.c FOLDER "${PROJECT_BINARY_DIR}/tests/foreign-policies")

gearshift_test(hotspot_plans_test
  SOURCES planner_test.cpp
  LIBRARIES hotspot_plans test_host test_support
  DEPENDS hotspot_plugin)
