# Outside the default plugin folder: an example is used only when --plugin-path names it.
set(folder "${PROJECT_BINARY_DIR}/examples")

gearshift_add_plugin(example_greet NAME greet SOURCES greet.c FOLDER "${folder}")

gearshift_add_plugin(example_fuse_mish NAME fuse_mish SOURCES fuse_mish.c FOLDER "${folder}")

gearshift_add_plugin(example_dense_stack NAME dense_stack SOURCES dense_stack.cpp FOLDER "${folder}")
target_link_libraries(example_dense_stack PRIVATE Gearshift::onnx)

gearshift_add_plugin(example_strict_relu
  NAME strict_relu MANIFEST strict_relu.json SOURCES strict_relu.cpp FOLDER "${folder}")

foreach(program embed own_memory)
  add_executable(example_${program} ${program}.c)
  target_link_libraries(example_${program} PRIVATE Gearshift::host)
  set_target_properties(example_${program} PROPERTIES
    OUTPUT_NAME ${program} RUNTIME_OUTPUT_DIRECTORY "${folder}")
endforeach()

# The templates of `plugins new` are the other examples, under the names that it replaces.
set(templates "${PROJECT_SOURCE_DIR}/sdk/template")
function(add_template name kind)
  list(TRANSFORM ARGN PREPEND "${templates}/" OUTPUT_VARIABLE sources)
  gearshift_add_plugin(example_${name}
    NAME ${name} MANIFEST "${templates}/${kind}/manifest.json" SOURCES ${sources} FOLDER "${folder}")
endfunction()

add_template(starter step step-cpp/plugin.cpp)
add_template(soft_clip operator operator/plugin.cpp)
add_template(load_log load-reader load-reader/plugin.c)
add_template(dealer placement-policy placement-policy/plugin.cpp)
add_template(late_norms architecture architecture/plugin.cpp)
add_template(toy backend backend/abilities.cpp backend/device.cpp backend/kernels.cpp)
target_link_libraries(example_toy PRIVATE Threads::Threads)

# In a folder of its own, since it offers the same step as starter.
string(APPEND folder /c)
add_template(starter_c step step-c/plugin.c)
