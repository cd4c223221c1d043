add_library(lowering_operators STATIC
  algebra.cpp
  image_norms.cpp sampling.cpp windows.cpp
  quantised.cpp
  attention.cpp heads.cpp recurrent.cpp rotary.cpp
  arrangement.cpp scatter.cpp selection.cpp
  builtin.cpp checks.cpp elementwise.cpp generators.cpp layers.cpp moe.cpp movement.cpp
  reductions.cpp views.cpp)
target_include_directories(lowering_operators PUBLIC ..)
target_link_libraries(lowering_operators PUBLIC Gearshift::sdk)
