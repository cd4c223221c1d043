add_library(gearshift_sdk INTERFACE)
add_library(Gearshift::sdk ALIAS gearshift_sdk)
target_include_directories(gearshift_sdk INTERFACE include)

include(cmake/GearshiftPlugin.cmake)
add_subdirectory(io)
add_subdirectory(proto)
