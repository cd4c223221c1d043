cmake_minimum_required(VERSION 3.25)
project(model LANGUAGES C CXX)
find_package(Gearshift 0.4 REQUIRED COMPONENTS io onnx steps)
gearshift_plugin_defaults()

find_package(fmt REQUIRED)

gearshift_add_testable_plugin(model
  SOURCES
    steps/bench.cpp
    steps/byte_size.cpp
    steps/graph_options.cpp
    steps/infer.cpp
    steps/inspect.cpp
    steps/live_table.cpp
    steps/own_file.cpp
    steps/report.cpp
    steps/runner.cpp
    steps/session.cpp
    steps/shape_recording.cpp
    steps/tune.cpp
    steps/verify.cpp
    tensors/compare.cpp
    tensors/data_folder.cpp
    tensors/item_file.cpp
    tensors/made_inputs.cpp
    tensors/open_sizes.cpp
    tensors/result_folders.cpp
    tensors/tensor_file.cpp
    tuning/choice.cpp
    tuning/shape_list.cpp
    tuning/survey.cpp
    tuning/test_bench.cpp
  LIBRARIES Gearshift::io Gearshift::onnx Gearshift::steps fmt::fmt)
