hotspot_part(SOURCES bounds.cpp measures.cpp offers.cpp)
