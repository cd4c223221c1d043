find_package(Boost 1.74 REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(spdlog REQUIRED)
find_package(yaml-cpp REQUIRED)
find_library(MD_LIBRARY md REQUIRED)

# Nothing here lies on the path of a run, so it is built for size and a short build.
add_compile_options($<$<CONFIG:Release>:-Os>)
# But every start parses some manifests.
set_source_files_properties(base/json.cpp registry/manifest.cpp PROPERTIES
  COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)

add_library(gearshift_framework STATIC
  base/json.cpp
  base/log.cpp
  base/paths.cpp
  base/text.cpp
  host.cpp
  pipeline/json_schema.cpp
  pipeline/pipeline.cpp
  pipeline/pipeline_file.cpp
  pipeline/scope.cpp
  pipeline/yaml_tree.cpp
  registry/catalog.cpp
  registry/control_turn.cpp
  registry/crash_report.cpp
  registry/elf_file.cpp
  registry/helper_process.cpp
  registry/instances.cpp
  registry/library.cpp
  registry/lock.cpp
  registry/manifest.cpp
  registry/plugin_file.cpp
  registry/plugin_index.cpp
  registry/trial_loads.cpp
  registry/version.cpp
  steps/inner_step.cpp
  steps/live_text.cpp
  steps/options.cpp
  steps/path_guard.cpp
  steps/runtime_options.cpp
  steps/step_call.cpp
  steps/step_settings.cpp
  steps/table.cpp)
target_include_directories(gearshift_framework PUBLIC .)
target_compile_definitions(gearshift_framework PRIVATE
  BOOST_DLL_USE_STD_FS GEARSHIFT_RELEASE="${PROJECT_VERSION}")
target_link_libraries(gearshift_framework
  PUBLIC Gearshift::io
  PRIVATE Boost::headers spdlog::spdlog Threads::Threads yaml-cpp ${MD_LIBRARY}
          ${CMAKE_DL_LIBS})

# libgearshift.so, for programs that embed the host.
add_library(gearshift_host SHARED embed.cpp)
add_library(Gearshift::host ALIAS gearshift_host)
set(exports "${CMAKE_CURRENT_SOURCE_DIR}/host.map")
set_target_properties(gearshift_host PROPERTIES
  OUTPUT_NAME gearshift EXPORT_NAME host SOVERSION 1 LINK_DEPENDS "${exports}")
target_link_options(gearshift_host PRIVATE "LINKER:--version-script=${exports}")
target_link_libraries(gearshift_host PUBLIC Gearshift::sdk PRIVATE gearshift_framework Gearshift::io)

add_executable(gearshift
  authoring/new_plugin.cpp
  check/examination.cpp
  check/findings.cpp
  check/helper_main.cpp
  check/plugin_check.cpp
  command/command_line.cpp
  command/commands.cpp
  command/completion.cpp
  command/help.cpp
  command/inner_command.cpp
  command/interrupts.cpp
  command/leftovers.cpp
  command/main.cpp
  command/option_report.cpp
  command/plugin_reports.cpp
  command/result_files.cpp
  command/standard_output.cpp
  command/words.cpp)
target_link_libraries(gearshift PRIVATE gearshift_framework Gearshift::io CLI11::CLI11)
set_target_properties(gearshift PROPERTIES EXPORT_NAME command)

foreach(shell bash zsh fish)
  file(READ command/shells/gearshift.${shell} ${shell}_script)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS command/shells/gearshift.${shell})
endforeach()
configure_file(command/shells/scripts.hpp.in shell_scripts.hpp @ONLY)
target_include_directories(gearshift PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")

file(MAKE_DIRECTORY "${GEARSHIFT_PLUGIN_FOLDER}")
