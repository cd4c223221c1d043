# What `./dev wheel` gives pip in place of the project. It compiles nothing, and installs a tree
# that is already built, by that tree's own rules: the ones that `pip install .` follows.
cmake_minimum_required(VERSION 3.25)
project(GearshiftWheel LANGUAGES NONE)
install(SCRIPT "${BUILT_TREE}/cmake_install.cmake" ALL_COMPONENTS)
