add_library(lowering_operators STATIC
  attention.cpp
  builtin.cpp
  elementwise.cpp
  moe.cpp
  movement.cpp
  norms.cpp
  products.cpp
  quantisation.cpp
  random.cpp
  recurrent.cpp
  reductions.cpp
  sampling.cpp
  sequences.cpp
  signal.cpp
  windows.cpp)
target_include_directories(lowering_operators PUBLIC ..)
target_link_libraries(lowering_operators PUBLIC Gearshift::sdk)
