find_package(SQLite3 REQUIRED)

hotspot_part(SOURCES offers.cpp sqlite.cpp LIBRARIES SQLite::SQLite3)
