# Backends that compile for a kind of GPU, and need none.
if(TARGET cuda_core)
  add_custom_target(nvrtc_plugins)
  foreach(capability 80 90)
    set(api sm${capability})
    set(summary "Compiles kernels with NVRTC, and runs none")
    gearshift_add_plugin(${api}_plugin NAME ${api} SOURCES compile_only.cpp
      MANIFEST "${gpu_SOURCE_DIR}/backend.json.in" FOLDER "${PROJECT_BINARY_DIR}/tests/nvrtc")
    target_compile_definitions(${api}_plugin PRIVATE BACKEND="${api}" CAPABILITY=${capability})
    target_compile_options(${api}_plugin PRIVATE -O0)
    target_link_libraries(${api}_plugin PRIVATE cuda_core gpu_operators)
    add_dependencies(nvrtc_plugins ${api}_plugin)
  endforeach()
endif()
