find_package(fmt REQUIRED)

gearshift_builtin_plugin(profile
  SOURCES
    attributes.cpp
    chrome_trace.cpp
    details.cpp
    interface.cpp
    rank_record.cpp
    recorder.cpp
    summary.cpp
  LIBRARIES gearshift_io fmt::fmt)
