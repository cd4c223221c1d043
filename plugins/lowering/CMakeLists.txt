cmake_minimum_required(VERSION 3.25)
project(lowering LANGUAGES C CXX)
find_package(Gearshift 0.3 REQUIRED COMPONENTS io onnx steps)
gearshift_plugin_defaults()

find_package(nlohmann_json REQUIRED)
find_package(Protobuf REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)

gearshift_add_messages(lowering_messages cache/compile_cache.proto)
add_subdirectory(operators)
gearshift_add_testable_plugin(lowering
  SOURCES
    caller_memory.cpp
    cpu_nodes.cpp
    describe.cpp
    interface.cpp
    late_programs.cpp
    list_operators.cpp
    model.cpp
    program.cpp
    cache/cache_file.cpp
    cache/cache_folder.cpp
    cache/compile_cache.cpp
    cache/environment.cpp
    cache/program_codec.cpp
    cache/soundness.cpp
    compile/attachments.cpp
    compile/compiled_graph.cpp
    compile/host_resource_center.cpp
    compile/state_store.cpp
    compile/static_model.cpp
    compile/weight_region.cpp
    graph/attributes.cpp
    graph/constant.cpp
    graph/forms.cpp
    graph/graph.cpp
    graph/node_binding.cpp
    graph/refusals.cpp
    graph/sort_nodes.cpp
    graph/states.cpp
    lower/control_converter.cpp
    lower/fixed_memory.cpp
    lower/frames.cpp
    lower/global_data.cpp
    lower/graph_converter.cpp
    lower/lower_graph.cpp
    lower/lower_weight.cpp
    lower/main_converter.cpp
    onnx/declared_port.cpp
    onnx/external_path.cpp
    onnx/importer.cpp
    onnx/inline_functions.cpp
    onnx/model_file.cpp
    onnx/nibbles.cpp
    onnx/produced_data.cpp
    onnx/skeleton.cpp
    onnx/tensor_reader.cpp
    passes/control_flow.cpp
    passes/evaluate.cpp
    passes/expand_scan.cpp
    passes/expansion.cpp
    passes/fusion.cpp
    passes/item_forms.cpp
    passes/kv_cache.cpp
    passes/narrow_weights.cpp
    passes/open_ranks.cpp
    passes/optimize.cpp
    passes/padded_weights.cpp
    passes/placer.cpp
    passes/plugin_fusions.cpp
    passes/propagate.cpp
    passes/rewriter.cpp
    passes/sequences.cpp
    passes/widen_halves.cpp
    runtime/allocators.cpp
    runtime/by_rank_kernel.cpp
    runtime/control_kernels.cpp
    runtime/exec_graph.cpp
    runtime/executor.cpp
    runtime/launcher.cpp
    runtime/node_kernels.cpp
    runtime/output_kernels.cpp
    runtime/plan_cache.cpp
    runtime/replay.cpp
    runtime/resource_kernels.cpp
    runtime/staged_transfer.cpp
    runtime/static_kernels.cpp
    runtime/tensor_kernels.cpp
    runtime/weight_kernels.cpp
    runtime/workspace_kernels.cpp
    schedule/assign_streams.cpp
    schedule/partition.cpp
    schedule/stream_plan.cpp
    support/byte_source.cpp
    support/digest.cpp
    support/file_image.cpp
    support/open_file.cpp
    support/source_file.cpp
    support/staging.cpp
    target/abilities.cpp
    target/device.cpp
    target/device_ports.cpp
    target/devices.cpp
    target/fenced_launch.cpp
    target/kernel_calls.cpp
    target/kernel_crashes.cpp
    target/operator_registry.cpp
    target/pinned_arena.cpp
    target/space_registries.cpp
    target/target.cpp
    target/transfers.cpp
  LIBRARIES
    lowering_messages lowering_operators Gearshift::io Gearshift::onnx Gearshift::steps
    nlohmann_json::nlohmann_json
    Threads::Threads ${XXHASH_LIBRARY})
add_subdirectory(passes/fusions)
