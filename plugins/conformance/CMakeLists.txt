gearshift_builtin_plugin(conformance
  SOURCES
    backends.cpp
    load_readers.cpp
    operators.cpp
    policies.cpp
    probe_node.cpp
    probe_search.cpp
    steps.cpp
    tables.cpp
    words.cpp
  LIBRARIES gearshift_io ${CMAKE_DL_LIBS})
