# The containers that load and placements are saved in. The readers are in dumps and tensors.

# libzip's own CMake package demands its command-line tools too.
find_library(ZIP_LIBRARY zip REQUIRED)

hotspot_part(
  SOURCES count_tensor.cpp pickle.cpp torch_file.cpp zip_archive.cpp
  LIBRARIES ${ZIP_LIBRARY})
