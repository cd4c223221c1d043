# gearshift_add_plugin(TARGET [MANIFEST file.json] [SOURCES file...] [FOLDER dir] [NAME name])
#
# Builds FOLDER/NAME.so, which exports gs_plugin_entry alone. Without MANIFEST, one of the sources
# must use GS_MANIFEST. Variables in the manifest, such as @PROJECT_VERSION@, are filled in.
# @Gearshift_RUN_OPTIONS@ gives the members of run_options.json, for use within "option_sets".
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

# gearshift_find_sources(VARIABLE)
#
# The C and C++ files in the current folder and anywhere under its src/, also those that are added
# later. It enables their languages, without which CMake would pass over them in silence.
macro(gearshift_find_sources variable)
  file(GLOB ${variable} CONFIGURE_DEPENDS *.c *.cc *.cpp *.cxx)
  file(GLOB_RECURSE _nested CONFIGURE_DEPENDS src/*.c src/*.cc src/*.cpp src/*.cxx)
  list(APPEND ${variable} ${_nested})
  if("${${variable}};" MATCHES "[.]c;")
    enable_language(C)
  endif()
  if("${${variable}};" MATCHES "[.](cc|cpp|cxx);")
    enable_language(CXX)
  endif()
endmacro()

# gearshift_add_testable_plugin(NAME SOURCES file... [LIBRARIES target...])
#
# For a larger plugin. plugin.cpp and manifest.json make NAME.so, in GEARSHIFT_PLUGIN_FOLDER if that
# is set, and the other sources make NAME_core, which tests can link.
function(gearshift_add_testable_plugin name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_library(${name}_core STATIC ${arg_SOURCES})
  target_include_directories(${name}_core PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
  target_link_libraries(${name}_core PUBLIC Gearshift::sdk ${arg_LIBRARIES})

  gearshift_add_plugin(${name}_plugin
    NAME ${name} MANIFEST manifest.json SOURCES plugin.cpp FOLDER "${GEARSHIFT_PLUGIN_FOLDER}")
  target_link_libraries(${name}_plugin PRIVATE ${name}_core)
endfunction()

# gearshift_add_messages(TARGET file.proto), after find_package(Protobuf)
#
# A static library of the messages, with "file.pb.h". They use the lite runtime, since private copies
# of the full one clash in a process.
function(gearshift_add_messages target proto)
  cmake_path(ABSOLUTE_PATH proto)
  cmake_path(GET proto STEM name)
  cmake_path(GET proto PARENT_PATH folder)
  add_custom_command(OUTPUT ${name}.pb.cc ${name}.pb.h DEPENDS "${proto}"
    COMMAND protobuf::protoc --cpp_out . --proto_path "${folder}" "${proto}")
  add_library(${target} STATIC ${name}.pb.cc ${name}.pb.h)
  target_include_directories(${target} SYSTEM PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}>")
  target_link_libraries(${target} PUBLIC protobuf::libprotobuf-lite)
  # Generated code is not ours to keep free of warnings.
  target_compile_options(${target} PRIVATE -w)
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)
endfunction()

# Makes the static libraries that follow fit to be linked into a plugin.
macro(gearshift_plugin_defaults)
  set(CMAKE_POSITION_INDEPENDENT_CODE ON)
  set(CMAKE_C_VISIBILITY_PRESET hidden)
  set(CMAKE_CXX_VISIBILITY_PRESET hidden)
  set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
  endif()
  find_package(Threads REQUIRED)
endmacro()

function(_gearshift_embed_manifest target manifest)
  cmake_path(ABSOLUTE_PATH manifest)
  set(run_options "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/run_options.json")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${manifest}" "${run_options}")
  file(READ "${run_options}" json)
  string(REGEX REPLACE "^{(.*)}" "\\1" Gearshift_RUN_OPTIONS "${json}")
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
