# The engine and the steps are tested through the command and Python, in tests/e2e.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
gearshift_test(text_test SOURCES ${sources} LIBRARIES text_core test_support)
