add_library(gearshift_sdk INTERFACE)
add_library(Gearshift::sdk ALIAS gearshift_sdk)
set_target_properties(gearshift_sdk PROPERTIES EXPORT_NAME sdk)
target_include_directories(gearshift_sdk INTERFACE
  "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>" $<INSTALL_INTERFACE:include>)
target_compile_features(gearshift_sdk INTERFACE cxx_std_20)

add_subdirectory(support/io)
add_subdirectory(support/onnx)
add_subdirectory(support/steps)

# Each of our plugins is a project that also builds alone. Here its find_package finds these targets.
set(package "${CMAKE_FIND_PACKAGE_REDIRECTS_DIR}/GearshiftConfig")
file(WRITE "${package}.cmake" "")
file(WRITE "${package}Version.cmake"
  "set(PACKAGE_VERSION ${PROJECT_VERSION})\nset(PACKAGE_VERSION_COMPATIBLE TRUE)\n")
