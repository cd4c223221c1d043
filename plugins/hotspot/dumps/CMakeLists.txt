find_package(yaml-cpp REQUIRED)

hotspot_part(
  SOURCES
    dense_layers.cpp folder_search.cpp json_file.cpp offers.cpp placement_file.cpp
    placement_json.cpp placement_yaml.cpp text.cpp
  LIBRARIES yaml-cpp)
