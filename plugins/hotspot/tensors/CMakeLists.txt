find_package(simdjson REQUIRED)
# libzip's own CMake package demands its command-line tools too.
find_library(ZIP_LIBRARY zip REQUIRED)

hotspot_part(
  SOURCES
    count_tensor.cpp dump_folder.cpp offers.cpp pickle.cpp rank_files.cpp safetensors.cpp
    sglang_passes.cpp torch_file.cpp trtllm_statistics.cpp zip_archive.cpp
  LIBRARIES hotspot_dumps simdjson::simdjson ${ZIP_LIBRARY})
