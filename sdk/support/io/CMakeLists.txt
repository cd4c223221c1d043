# File and output helpers that are too large for a header. Each plugin links a private copy.
find_package(nlohmann_json REQUIRED)

add_library(gearshift_io STATIC
  columns.cpp csv_cells.cpp files.cpp links.cpp npy.cpp parse_json.cpp printable.cpp
  replace_file.cpp step_output.cpp text_file.cpp)
add_library(Gearshift::io ALIAS gearshift_io)
set_target_properties(gearshift_io PROPERTIES EXPORT_NAME io)
target_include_directories(gearshift_io PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>")
target_link_libraries(gearshift_io PUBLIC Gearshift::sdk nlohmann_json::nlohmann_json)
