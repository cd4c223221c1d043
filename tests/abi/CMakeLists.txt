# The tests compile the peers against frozen headers. This shows that today's headers take them too.
add_library(abi_peers OBJECT peer_plugin.c peer_program.c ../e2e/kernel_plugin.c
  ../e2e/options_program.c ../e2e/small_plugin.c ../e2e/fusion_plugin.c
  ../e2e/mirror_backend.c ../e2e/source_plugin.c ../e2e/stream_plugin.c)
target_link_libraries(abi_peers PRIVATE Gearshift::sdk)
target_compile_options(abi_peers PRIVATE -O0 -Wno-unused-parameter)
set_target_properties(abi_peers PROPERTIES UNITY_BUILD OFF)
