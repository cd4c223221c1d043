find_package(yaml-cpp REQUIRED)

hotspot_part(
  SOURCES
    bare_numbers.cpp column_names.cpp count_table.cpp csv_number.cpp csv_reader.cpp
    dense_layers.cpp fields.cpp folder_search.cpp json_counts.cpp json_file.cpp json_records.cpp
    matrix_csv.cpp mindie_files.cpp mindie_reader.cpp mindie_snapshots.cpp mindie_spares.cpp
    number_survey.cpp odd_columns.cpp offers.cpp placement_array.cpp placement_file.cpp
    placement_json.cpp placement_reader.cpp placement_yaml.cpp readers.cpp record_columns.cpp
    record_counter.cpp recorded_placement.cpp routes.cpp sglang_csv.cpp sparse_load.cpp
    table_layout.cpp text.cpp
  LIBRARIES hotspot_arrays yaml-cpp)
