gearshift_builtin_plugin(feature
  SOURCES
    feature_table.cpp
    known_features.cpp
    negotiator.cpp
    query.cpp
    report_step.cpp
  LIBRARIES gearshift_io)
