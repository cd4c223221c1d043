find_package(yaml-cpp REQUIRED)

hotspot_part(
  SOURCES
    count_table.cpp csv_number.cpp csv_reader.cpp dense_layers.cpp folder_search.cpp json_file.cpp
    matrix_csv.cpp mindie_files.cpp mindie_reader.cpp mindie_snapshots.cpp offers.cpp
    placement_file.cpp placement_json.cpp placement_reader.cpp placement_yaml.cpp readers.cpp
    sglang_csv.cpp sglang_json.cpp table_layout.cpp text.cpp
  LIBRARIES yaml-cpp)
