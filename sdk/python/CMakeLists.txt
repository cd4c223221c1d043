if(NOT Python_EXECUTABLE AND EXISTS "${PROJECT_SOURCE_DIR}/.venv/bin/python")
  set(Python_EXECUTABLE "${PROJECT_SOURCE_DIR}/.venv/bin/python")
endif()
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED HINTS "${Python_SITELIB}/nanobind/cmake")

nanobind_add_module(python_package NB_SUPPRESS_WARNINGS NB_DOMAIN gearshift
  native/device.cpp native/graph.cpp native/host.cpp native/interpreter.cpp native/interruption.cpp
  native/module.cpp native/tensors.cpp native/text.cpp)
target_compile_definitions(python_package PRIVATE GEARSHIFT_RELEASE="${PROJECT_VERSION}")
target_link_libraries(python_package PRIVATE gearshift_host)
# nanobind's own sources are not ours to keep free of warnings.
target_compile_options(nanobind-static PRIVATE -w)
set_target_properties(nanobind-static PROPERTIES UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)

# With python/ of the build folder on its path, Python imports these sources and the plugins built here.
set(package "${PROJECT_BINARY_DIR}/python/gearshift")
set_target_properties(python_package PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY "${package}"
  INSTALL_RPATH "$ORIGIN/lib" BUILD_WITH_INSTALL_RPATH ON)
file(MAKE_DIRECTORY "${package}")
file(GLOB modules CONFIGURE_DEPENDS gearshift/*.py)
list(APPEND modules "${CMAKE_CURRENT_SOURCE_DIR}/gearshift/_stand_in")
foreach(path IN LISTS modules CMAKE_RUNTIME_OUTPUT_DIRECTORY CMAKE_LIBRARY_OUTPUT_DIRECTORY)
  cmake_path(GET path FILENAME name)
  file(CREATE_LINK "${path}" "${package}/${name}" SYMBOLIC)
endforeach()

# In a wheel, the package is the prefix of the installed tree; pyproject.toml names the components.
install(TARGETS python_package DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)

# A wheel may reach a machine that has no MPI. This twin keeps the plugin's other features there:
# no_mpi.cpp stands in for the archive's MPI sources, so nothing of MPI is linked.
if(TARGET MPI::MPI_CXX)
  set(distributed "${PROJECT_SOURCE_DIR}/plugins/distributed")
  gearshift_add_plugin(distributed_without_mpi
    NAME distributed FOLDER "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/without-mpi"
    MANIFEST "${distributed}/manifest.json"
    SOURCES "${distributed}/plugin.cpp")
  target_link_libraries(distributed_without_mpi PRIVATE distributed_no_mpi distributed_core)
  target_link_options(distributed_without_mpi PRIVATE LINKER:--as-needed)
  install(TARGETS distributed_without_mpi DESTINATION lib/without-mpi
    COMPONENT python EXCLUDE_FROM_ALL)
endif()
