# gearshift_add_plugin(TARGET [MANIFEST file.json] [SOURCES file...] [FOLDER dir] [NAME name])
#
# Builds FOLDER/NAME.so, which exports gs_plugin_entry alone. Without MANIFEST, one of the sources
# must use GS_MANIFEST. Variables in the manifest, such as @PROJECT_VERSION@, are filled in.
function(gearshift_add_plugin target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "MANIFEST;FOLDER;NAME" "SOURCES")
  add_library(${target} MODULE ${arg_SOURCES})
  if(arg_MANIFEST)
    _gearshift_embed_manifest(${target} "${arg_MANIFEST}")
  endif()
  if(arg_FOLDER)
    set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${arg_FOLDER}")
  endif()
  if(DEFINED arg_NAME)
    set_target_properties(${target} PROPERTIES OUTPUT_NAME "${arg_NAME}")
  endif()

  # Hidden visibility alone still exports the standard library's templates, and plugins would then
  # share their statics; the version script ends that.
  set(exports "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/plugin.map")
  set_target_properties(${target} PROPERTIES
    PREFIX ""
    C_VISIBILITY_PRESET hidden
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON
    LINK_DEPENDS "${exports}")
  target_link_options(${target} PRIVATE "LINKER:--version-script=${exports}")
  # A missing symbol fails the link, not the load. Clang leaves a sanitizer's to the program.
  if(NOT GEARSHIFT_SANITIZER AND NOT "${CMAKE_C_FLAGS} ${CMAKE_CXX_FLAGS}" MATCHES -fsanitize)
    target_link_options(${target} PRIVATE "LINKER:-z,defs")
  endif()
  target_link_libraries(${target} PRIVATE Gearshift::sdk)
endfunction()

function(_gearshift_embed_manifest target manifest)
  cmake_path(ABSOLUTE_PATH manifest)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${manifest}")
  file(READ "${manifest}" json)
  string(CONFIGURE "${json}" json @ONLY)
  # Escaping every byte is simpler than knowing which ones need it.
  string(HEX "${json}" hex)
  string(REGEX REPLACE "(..)" "\\\\x\\1" literal "${hex}")

  get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
  if("C" IN_LIST languages)
    set(source "${CMAKE_CURRENT_BINARY_DIR}/${target}_manifest.c")
  else()
    set(source "${CMAKE_CURRENT_BINARY_DIR}/${target}_manifest.cpp")
  endif()
  file(CONFIGURE OUTPUT "${source}" CONTENT
    "#include \"gearshift/plugin.h\"\nGS_MANIFEST(\"@literal@\");\n" @ONLY)
  target_sources(${target} PRIVATE "${source}")
  set_source_files_properties("${source}" PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()
