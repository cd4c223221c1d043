hotspot_part(SOURCES offers.cpp)
