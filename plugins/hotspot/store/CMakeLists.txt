find_package(SQLite3 REQUIRED)

hotspot_part(
  SOURCES
    checks.cpp dataset.cpp describe.cpp grid.cpp import_sink.cpp import_step.cpp input.cpp
    merge.cpp model_info.cpp offers.cpp read_source.cpp show_step.cpp sqlite.cpp store.cpp
    store_file.cpp upkeep_steps.cpp
  LIBRARIES SQLite::SQLite3)
