# find_package(Gearshift) gives:
#
#   gearshift_add_plugin()  builds a plugin; GearshiftPlugin.cmake has its arguments
#   Gearshift::sdk          the headers, which need no library
#   Gearshift::host         libgearshift, for a program that embeds it
#   Gearshift::command      the gearshift command, for tests
#   Gearshift_PLUGIN_DIR    the folder of plugins that this installation always searches
#
# Its COMPONENTS are static libraries of plumbing:
#
#   io     Gearshift::io: files, text, CSV cells, .npy, JSON results and tables; needs nlohmann/json
#   onnx   Gearshift::onnx: the messages of ONNX files; needs the Protobuf that it was built with
#   steps  Gearshift::steps: ranks, profiles and load recording, for steps that run a model
include("${CMAKE_CURRENT_LIST_DIR}/GearshiftTargets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/GearshiftPlugin.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/page/GearshiftPage.cmake")
get_filename_component(Gearshift_PLUGIN_DIR "${CMAKE_CURRENT_LIST_DIR}/../../gearshift" ABSOLUTE)

include(CMakeFindDependencyMacro)
if(steps IN_LIST Gearshift_FIND_COMPONENTS)
  list(PREPEND Gearshift_FIND_COMPONENTS io)
endif()
foreach(component IN LISTS Gearshift_FIND_COMPONENTS)
  if(component STREQUAL io)
    find_dependency(nlohmann_json)
  elseif(component STREQUAL onnx)
    find_dependency(Protobuf)
  endif()
  include("${CMAKE_CURRENT_LIST_DIR}/Gearshift-${component}.cmake")
endforeach()
