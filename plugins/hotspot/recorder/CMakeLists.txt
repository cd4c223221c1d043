hotspot_part(SOURCES offers.cpp recording.cpp LIBRARIES hotspot_store)
