find_package(simdjson REQUIRED)

hotspot_part(
  SOURCES
    dump_folder.cpp npy_reader.cpp offers.cpp rank_files.cpp safetensors.cpp sglang_passes.cpp
    torch_reader.cpp trtllm_statistics.cpp
  LIBRARIES hotspot_dumps simdjson::simdjson)
