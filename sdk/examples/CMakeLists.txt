# Outside the default plugin folder: an example is used only when --plugin-path names it.
set(folder "${PROJECT_BINARY_DIR}/examples")

gearshift_add_plugin(example_greet NAME greet SOURCES greet.c FOLDER "${folder}")

gearshift_add_plugin(example_load_log NAME load_log SOURCES load_log.c FOLDER "${folder}")

gearshift_add_plugin(example_soft_clip
  NAME soft_clip MANIFEST soft_clip.json SOURCES soft_clip.cpp FOLDER "${folder}")

gearshift_add_plugin(example_strict_relu
  NAME strict_relu MANIFEST strict_relu.json SOURCES strict_relu.cpp FOLDER "${folder}")

gearshift_add_plugin(example_toy
  NAME toy MANIFEST toy.json SOURCES toy_device.cpp toy_kernels.cpp FOLDER "${folder}")
target_link_libraries(example_toy PRIVATE Threads::Threads)

add_executable(example_embed embed.c)
target_link_libraries(example_embed PRIVATE gearshift_host)
set_target_properties(example_embed PROPERTIES
  OUTPUT_NAME embed RUNTIME_OUTPUT_DIRECTORY "${folder}")
