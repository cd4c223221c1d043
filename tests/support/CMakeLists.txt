# Helpers for every test, included as "support/NAME.hpp".
function(gearshift_test_library name)
  add_library(${name} STATIC ${ARGN})
  target_include_directories(${name} PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}/..")
  target_link_libraries(${name} PUBLIC Gearshift::sdk)
endfunction()

gearshift_test_library(test_support model_builder.cpp temp_dir.cpp tensor.cpp)
target_link_libraries(test_support PRIVATE Gearshift::onnx)

gearshift_test_library(test_host test_host.cpp)
target_link_libraries(test_host PUBLIC gearshift_host)
target_compile_definitions(test_host PRIVATE PLUGIN_FOLDER="${GEARSHIFT_PLUGIN_FOLDER}")

# Apart from the rest, because linking it replaces malloc.
gearshift_test_library(test_heap_counter heap_counter.cpp)
if(GEARSHIFT_SANITIZER)
  target_compile_definitions(test_heap_counter PRIVATE SANITIZED)
endif()
