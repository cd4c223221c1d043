# The routes are tested through the command, in tests/e2e.
if(TARGET serve_core)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  gearshift_test(serve_test SOURCES ${sources} LIBRARIES serve_core)
endif()
