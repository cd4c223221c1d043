cmake_minimum_required(VERSION 3.25)
project(gpu LANGUAGES C CXX)
find_package(Gearshift 0.4 REQUIRED COMPONENTS io)
gearshift_plugin_defaults()

# Drivers are loaded at run time, so their headers are all that the build needs.
find_library(XXHASH_LIBRARY xxhash REQUIRED)
find_path(OPENCL_INCLUDE_DIR CL/cl.h)
find_path(CUDA_INCLUDE_DIR nvrtc.h
  HINTS ${CUDAToolkit_ROOT} ENV CUDA_PATH PATHS /usr/local/cuda /opt/cuda PATH_SUFFIXES include)

file(GLOB_RECURSE kernels CONFIGURE_DEPENDS kernels/*.cl)
add_custom_command(OUTPUT kernel_files.cpp DEPENDS ${kernels} embed_kernels.cmake
  COMMAND "${CMAKE_COMMAND}" "-DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/kernels"
    -DOUTPUT=kernel_files.cpp -P "${CMAKE_CURRENT_SOURCE_DIR}/embed_kernels.cmake")
add_library(gpu_kernels STATIC kernel_files.cpp)
target_include_directories(gpu_kernels PUBLIC .)
target_link_libraries(gpu_kernels PUBLIC Gearshift::sdk)
set_target_properties(gpu_kernels PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

# gpu.so lists devices. Each backend has a file of its own, which can be removed without the other.
file(GLOB device_sources CONFIGURE_DEPENDS device/*.cpp)
gearshift_add_testable_plugin(gpu
  SOURCES ${device_sources}
  LIBRARIES gpu_kernels Gearshift::io Threads::Threads ${XXHASH_LIBRARY} ${CMAKE_DL_LIBS})
target_sources(gpu_plugin PRIVATE steps/bandwidth.cpp steps/devices.cpp)
target_compile_definitions(gpu_plugin PRIVATE
  "CUDA_API=$<IF:$<TARGET_EXISTS:cuda_core>,&cuda::kApi,nullptr>"
  "OPENCL_API=$<IF:$<TARGET_EXISTS:opencl_core>,&opencl::kApi,nullptr>")

# Families of operators add themselves, so the linker must keep each object.
file(GLOB_RECURSE operator_sources CONFIGURE_DEPENDS operators/*.cpp)
add_library(gpu_operators OBJECT ${operator_sources})
target_link_libraries(gpu_operators PUBLIC gpu_core)

function(add_gpu_backend api headers summary libraries)
  file(GLOB sources CONFIGURE_DEPENDS ${api}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/plugin[.]cpp$")
  add_library(${api}_core STATIC ${sources})
  target_include_directories(${api}_core SYSTEM PRIVATE "${headers}")
  target_link_libraries(${api}_core PUBLIC gpu_core)

  gearshift_add_plugin(${api}_plugin NAME ${api} MANIFEST backend.json.in
    SOURCES ${api}/plugin.cpp FOLDER "${GEARSHIFT_PLUGIN_FOLDER}")
  target_link_libraries(${api}_plugin PRIVATE ${api}_core gpu_operators)

  target_link_libraries(gpu_plugin PRIVATE ${api}_core)
  add_dependencies(gpu_plugin ${api}_plugin)
endfunction()

if(OPENCL_INCLUDE_DIR)
  add_gpu_backend(opencl "${OPENCL_INCLUDE_DIR}" "Runs models on any OpenCL 1.2 device"
    [["libOpenCL.so.1"]])
else()
  message(STATUS "backend.opencl is left out: there is no CL/cl.h")
endif()

if(CUDA_INCLUDE_DIR)
  file(STRINGS "${CUDA_INCLUDE_DIR}/cuda.h" cuda_major REGEX "^#define CUDA_VERSION ")
  string(REGEX REPLACE "[^0-9]*([0-9]+)[0-9][0-9][0-9]" "\\1" cuda_major "${cuda_major}")
endif()
if(cuda_major GREATER_EQUAL 12)
  add_gpu_backend(cuda "${CUDA_INCLUDE_DIR}" "Runs models on NVIDIA's GPUs"
    "\"libcuda.so.1\", \"libnvrtc.so.${cuda_major}\"")
else()
  message(STATUS "backend.cuda is left out: there is no toolkit of CUDA 12 or later")
endif()
