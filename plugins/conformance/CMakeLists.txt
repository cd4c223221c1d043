gearshift_builtin_plugin(conformance
  SOURCES
    backends.cpp
    load_readers.cpp
    operators.cpp
    policies.cpp
    probe_node.cpp
    steps.cpp
    tables.cpp
  LIBRARIES gearshift_io)
