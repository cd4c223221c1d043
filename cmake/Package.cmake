# `cpack` makes one Debian package of the installed tree.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT Gearshift)
set(CPACK_PACKAGE_DESCRIPTION
  "The gearshift command, its library and plugins, and the SDK for writing more.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "cmake (>= 3.25), g++, make, pkgconf")
if(TARGET MPI::MPI_CXX)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS openmpi-bin) # For mpirun, which no library names.
endif()
include(CPack)
