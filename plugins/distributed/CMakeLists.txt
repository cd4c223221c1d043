find_package(fmt REQUIRED)

gearshift_builtin_plugin(distributed
  SOURCES
    aicpu/address.cpp
    aicpu/explain.cpp
    aicpu/json_fields.cpp
    aicpu/signal.cpp
    aicpu/steps.cpp
    aicpu/task_code.cpp
    aicpu/task_file.cpp
    aicpu/task_json.cpp
    aicpu/word_text.cpp
  LIBRARIES gearshift_io fmt::fmt)
