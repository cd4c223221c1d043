# Each header must compile alone: the C ones as strict C99 and as C++20, the helpers as C++20.
set(include "${PROJECT_SOURCE_DIR}/sdk/include")
file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE "${include}" "${include}/*.h" "${include}/*.hpp")
add_library(sdk_headers OBJECT)
foreach(header IN LISTS headers)
  set(stem "${CMAKE_CURRENT_BINARY_DIR}/alone/${header}")
  set(sources "${stem}.cpp")
  if(header MATCHES "\\.h$")
    list(APPEND sources "${stem}.c")
  endif()
  foreach(source IN LISTS sources)
    file(CONFIGURE OUTPUT "${source}" CONTENT "#include \"${header}\"\n")
  endforeach()
  target_sources(sdk_headers PRIVATE ${sources})
endforeach()
target_link_libraries(sdk_headers PRIVATE Gearshift::sdk)
# Padding at a struct's end would hide its growth from struct_size.
target_compile_options(sdk_headers PRIVATE -O0 -pedantic -Werror $<$<COMPILE_LANGUAGE:C>:-Wpadded>)
set_target_properties(sdk_headers PROPERTIES C_EXTENSIONS OFF)
if(CMAKE_UNITY_BUILD_BATCH_SIZE GREATER 0) # The linter need not read each header alone.
  set_target_properties(sdk_headers PROPERTIES UNITY_BUILD OFF)
endif()

list(TRANSFORM GEARSHIFT_PLUGINS APPEND _plugin OUTPUT_VARIABLE plugins)
foreach(plugin IN LISTS plugins ITEMS example_greet example_soft_clip)
  add_test(NAME Exports.${plugin} COMMAND "${CMAKE_COMMAND}" "-DNM=${CMAKE_NM}"
    "-DLIBRARY=$<TARGET_FILE:${plugin}>" -DEXPECTED=gs_plugin_entry
    -P "${CMAKE_CURRENT_SOURCE_DIR}/exports.cmake")
  set_tests_properties(Exports.${plugin} PROPERTIES LABELS sdk_test)
endforeach()
add_test(NAME Exports.host COMMAND "${CMAKE_COMMAND}" "-DNM=${CMAKE_NM}"
  "-DLIBRARY=$<TARGET_FILE:gearshift_host>"
  "-DEXPECTED=gs_host_create gs_host_destroy gs_host_run_pipeline gs_host_run_step gs_host_set_cancelled"
  -P "${CMAKE_CURRENT_SOURCE_DIR}/exports.cmake")
set_tests_properties(Exports.host PROPERTIES LABELS sdk_test)

gearshift_test(sdk_test
  SOURCES helpers_test.cpp layout.cpp
  LIBRARIES Gearshift::sdk
  DEPENDS sdk_headers gearshift_host example_greet example_soft_clip ${plugins})
