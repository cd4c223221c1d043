include(sdk/cmake/GearshiftPlugin.cmake)
include(sdk/page/GearshiftPage.cmake)
gearshift_plugin_defaults()

set(CMAKE_C_STANDARD 99)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

# Kernels ask for more; elsewhere -O3 only lengthens the build.
set(CMAKE_C_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

# Headers take most of a file's time, so sources are compiled in batches.
option(CMAKE_UNITY_BUILD "Compile several sources as one" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16 CACHE STRING "Sources in a batch; 0 for a whole target")

# The build tree has the installed tree's shape, so the host finds its plugins the same way.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
set(GEARSHIFT_PLUGIN_FOLDER "${PROJECT_BINARY_DIR}/lib/gearshift")

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_C_COMPILER_LAUNCHER "${CCACHE}")
  set(CMAKE_CXX_COMPILER_LAUNCHER "${CCACHE}")
endif()

# C structs are filled by designated initializers, and zero is each omitted member's default.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)

set(GEARSHIFT_SANITIZER "" CACHE STRING "A value for -fsanitize, such as thread")
if(GEARSHIFT_SANITIZER)
  add_compile_options(-fsanitize=${GEARSHIFT_SANITIZER} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${GEARSHIFT_SANITIZER})
  # Highway has a fence that ThreadSanitizer cannot model. It orders nothing between threads.
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)
endif()
