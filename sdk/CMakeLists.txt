add_library(gearshift_sdk INTERFACE)
add_library(Gearshift::sdk ALIAS gearshift_sdk)
set_target_properties(gearshift_sdk PROPERTIES EXPORT_NAME sdk)
target_include_directories(gearshift_sdk INTERFACE
  "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>" $<INSTALL_INTERFACE:include>)
target_compile_features(gearshift_sdk INTERFACE cxx_std_20)

include(cmake/GearshiftPlugin.cmake)
add_subdirectory(io)
add_subdirectory(proto)
