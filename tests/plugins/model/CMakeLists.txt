# The steps themselves are tested through the command, in tests/e2e.
gearshift_test(model_test
  SOURCES choice_test.cpp compare_test.cpp npy_test.cpp requests_test.cpp
  LIBRARIES model_core test_support)
