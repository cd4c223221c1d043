# find_package(Gearshift) gives:
#
#   gearshift_add_plugin()  builds a plugin; GearshiftPlugin.cmake has its arguments
#   Gearshift::sdk          the headers, which need no library
#   Gearshift::host         libgearshift, for a program that embeds it
#   Gearshift::command      the gearshift command, for tests
#   Gearshift_PLUGIN_DIR    the folder of plugins that this installation always searches
include("${CMAKE_CURRENT_LIST_DIR}/GearshiftTargets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/GearshiftPlugin.cmake")
get_filename_component(Gearshift_PLUGIN_DIR "${CMAKE_CURRENT_LIST_DIR}/../../gearshift" ABSOLUTE)
