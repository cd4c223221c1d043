# The installed tree, which can be moved. Its parts find each other by relative paths, so its
# folders have fixed names; the build folder has the same shape, and so has the Python package.
#
#   runtime  the command, the library, the plugins and the configs
#   sdk      all that a plugin is built with
#   system   what a wheel leaves out: a link to the library, pkg-config, completion, the manual
include(CMakePackageConfigHelpers)

set(package lib/cmake/Gearshift)
set(data share/gearshift)

# Those that lack a library have no target.
set(plugins "")
foreach(name IN LISTS GEARSHIFT_PLUGINS ITEMS opencl cuda)
  if(TARGET ${name}_plugin)
    list(APPEND plugins ${name}_plugin)
  endif()
endforeach()
# To make room for a change of run path, CMake would add an empty entry: the working folder.
set_target_properties(gearshift gearshift_host ${plugins} PROPERTIES
  BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS gearshift gearshift_host gearshift_sdk EXPORT Gearshift
  RUNTIME DESTINATION bin COMPONENT runtime
  LIBRARY DESTINATION lib COMPONENT runtime NAMELINK_COMPONENT system)
install(TARGETS ${plugins} DESTINATION lib/gearshift COMPONENT runtime)
install(DIRECTORY configs DESTINATION ${data} COMPONENT runtime)

install(DIRECTORY sdk/include DESTINATION . COMPONENT sdk)
install(DIRECTORY sdk/template DESTINATION ${data} COMPONENT sdk)
install(DIRECTORY sdk/examples DESTINATION ${data} COMPONENT sdk PATTERN CMakeLists.txt EXCLUDE)
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/${data}")
file(CREATE_LINK "${PROJECT_SOURCE_DIR}/sdk/include" "${PROJECT_BINARY_DIR}/include" SYMBOLIC)
foreach(folder configs sdk/template sdk/examples)
  cmake_path(GET folder FILENAME name)
  file(CREATE_LINK "${PROJECT_SOURCE_DIR}/${folder}" "${PROJECT_BINARY_DIR}/${data}/${name}" SYMBOLIC)
endforeach()

foreach(name GearshiftConfig.cmake GearshiftPlugin.cmake plugin.map run_options.json)
  configure_file(sdk/cmake/${name} ${package}/${name} COPYONLY)
  install(FILES sdk/cmake/${name} DESTINATION ${package} COMPONENT sdk)
endforeach()
file(CREATE_LINK "${PROJECT_SOURCE_DIR}/sdk/page" "${PROJECT_BINARY_DIR}/${package}/page" SYMBOLIC)
install(DIRECTORY sdk/page DESTINATION ${package} COMPONENT sdk)
set(version_file "${PROJECT_BINARY_DIR}/${package}/GearshiftConfigVersion.cmake")
write_basic_package_version_file("${version_file}" COMPATIBILITY SameMajorVersion)
install(FILES "${version_file}" DESTINATION ${package} COMPONENT sdk)
export(EXPORT Gearshift NAMESPACE Gearshift:: FILE ${package}/GearshiftTargets.cmake)
install(EXPORT Gearshift NAMESPACE Gearshift:: FILE GearshiftTargets.cmake
  DESTINATION ${package} COMPONENT sdk)

# Each support library is a component of the package, so that only its users need what it links.
foreach(library io onnx steps)
  install(TARGETS gearshift_${library} EXPORT ${library} ARCHIVE DESTINATION lib COMPONENT sdk)
  install(DIRECTORY sdk/support/${library}/include DESTINATION . COMPONENT sdk)
  export(EXPORT ${library} NAMESPACE Gearshift:: FILE ${package}/Gearshift-${library}.cmake)
  install(EXPORT ${library} NAMESPACE Gearshift:: FILE Gearshift-${library}.cmake
    DESTINATION ${package} COMPONENT sdk)
endforeach()
install(FILES "${PROJECT_BINARY_DIR}/sdk/support/onnx/onnx_subset.pb.h" DESTINATION include/gearshift/onnx
  COMPONENT sdk)
target_include_directories(gearshift_onnx SYSTEM INTERFACE $<INSTALL_INTERFACE:include/gearshift/onnx>)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME system)
configure_file(sdk/cmake/gearshift.pc.in lib/pkgconfig/gearshift.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/lib/pkgconfig/gearshift.pc" DESTINATION lib/pkgconfig)
install(FILES README.md CHANGELOG.md CONTRIBUTING.md DESTINATION share/doc/gearshift)
install(DIRECTORY docs DESTINATION share/doc/gearshift)
install(FILES cmake/completion/gearshift DESTINATION share/bash-completion/completions)
install(FILES cmake/completion/gearshift.fish DESTINATION share/fish/vendor_completions.d)
# Under /usr, Debian's zsh looks only in the second.
foreach(folder site-functions vendor-completions)
  install(FILES cmake/completion/_gearshift DESTINATION share/zsh/${folder})
endforeach()
