find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

gearshift_builtin_plugin(model
  SOURCES
    steps/bench.cpp
    steps/graph_options.cpp
    steps/infer.cpp
    steps/inspect.cpp
    steps/report.cpp
    steps/session.cpp
    steps/verify.cpp
    tensors/compare.cpp
    tensors/data_folder.cpp
    tensors/files.cpp
    tensors/made_inputs.cpp
    tensors/npy.cpp
    tensors/tensor_file.cpp
  LIBRARIES gearshift_onnx fmt::fmt nlohmann_json::nlohmann_json)
