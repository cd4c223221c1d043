# File and output helpers that are too large for a header. Each plugin links a private copy.
find_package(nlohmann_json REQUIRED)

add_library(gearshift_io STATIC
  columns.cpp csv_cells.cpp files.cpp npy.cpp printable.cpp replace_file.cpp step_output.cpp
  text_file.cpp)
target_include_directories(gearshift_io PUBLIC include)
target_link_libraries(gearshift_io PUBLIC Gearshift::sdk nlohmann_json::nlohmann_json)
