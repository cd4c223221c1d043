find_package(simdjson REQUIRED)

hotspot_part(
  SOURCES
    heat_map.cpp json_scanner.cpp microseconds.cpp offers.cpp own_profile.cpp pairing.cpp
    profiler_database.cpp timeline.cpp trace_files.cpp trace_json.cpp
  LIBRARIES hotspot_dumps hotspot_store hotspot_tensors simdjson::simdjson)
