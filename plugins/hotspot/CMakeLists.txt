cmake_minimum_required(VERSION 3.25)
project(hotspot LANGUAGES C CXX)
find_package(Gearshift 0.4 REQUIRED COMPONENTS io)
gearshift_plugin_defaults()

find_package(fmt REQUIRED)

set(parts arrays dumps tensors traces store policies plans report recorder)

# Each folder lists its own features, and the manifest joins the lists.
set(HOTSPOT_FEATURES "")
foreach(part IN LISTS parts)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${part}/features.json)
  file(READ ${part}/features.json features)
  if(features MATCHES "^\\[(.+)\\]")
    string(APPEND HOTSPOT_FEATURES "${comma}${CMAKE_MATCH_1}")
    set(comma ",")
  endif()
endforeach()

gearshift_add_testable_plugin(hotspot SOURCES offers.cpp LIBRARIES Gearshift::io fmt::fmt)

# Makes hotspot_FOLDER from the current folder.
function(hotspot_part)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "" "SOURCES;LIBRARIES")
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME part)
  add_library(hotspot_${part} STATIC ${arg_SOURCES})
  target_include_directories(hotspot_${part} PUBLIC "${CMAKE_CURRENT_FUNCTION_LIST_DIR}")
  target_link_libraries(hotspot_${part} PUBLIC Gearshift::io fmt::fmt ${arg_LIBRARIES})
  target_link_libraries(hotspot_core PUBLIC hotspot_${part})
endfunction()

foreach(part IN LISTS parts)
  add_subdirectory(${part})
endforeach()
