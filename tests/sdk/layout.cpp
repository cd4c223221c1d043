// Where each member of the C ABI lies on a 64-bit machine. Plugins that are already built depend on
// these numbers: append to a struct that opens with struct_size, and change nothing else.
#include "gearshift/backend.h"
#include "gearshift/base.h"
#include "gearshift/collectives.h"
#include "gearshift/cpu.h"
#include "gearshift/deferred.h"
#include "gearshift/embed.h"
#include "gearshift/expert_load.h"
#include "gearshift/expert_parallel.h"
#include "gearshift/experts.h"
#include "gearshift/feature.h"
#include "gearshift/host.h"
#include "gearshift/hybrid.h"
#include "gearshift/items.h"
#include "gearshift/lowering.h"
#include "gearshift/memory.h"
#include "gearshift/model.h"
#include "gearshift/node.h"
#include "gearshift/observer.h"
#include "gearshift/operator.h"
#include "gearshift/placement_policy.h"
#include "gearshift/planner.h"
#include "gearshift/plugin.h"
#include "gearshift/profile.h"
#include "gearshift/step.h"
#include "gearshift/tensor.h"

#define AT(member, offset) static_assert(offsetof(Struct, member) == (offset));
#define LAYOUT(type, size_check, members) \
  namespace layout_of_##type {            \
    using Struct = type;                  \
    static_assert(size_check);            \
    members                               \
  }
#define GROWING(type, members) LAYOUT(type, offsetof(type, struct_size) == 0, members)
#define FIXED(type, bytes, members) LAYOUT(type, sizeof(type) == (bytes), members)

// clang-format off
GROWING(gs_backend, AT(flags, 8) AT(open, 16) AT(close, 24) AT(allocate, 32) AT(release, 40)
    AT(create_stream, 48) AT(destroy_stream, 56) AT(synchronize, 64) AT(upload, 72)
    AT(download, 80) AT(max_streams, 88) AT(enqueue, 96) AT(create_event, 104)
    AT(destroy_event, 112) AT(record_event, 120) AT(wait_event, 128) AT(synchronize_event, 136)
    AT(query_features, 144) AT(identify, 152))

GROWING(gs_status, AT(message, 8) AT(release, 16) AT(code, 24) AT(reserved, 28))
FIXED(gs_option, 16, AT(name, 0) AT(value, 8))
FIXED(gs_options, 16, AT(items, 0) AT(count, 8))
FIXED(gs_text_sink, 16, AT(context, 0) AT(write, 8))

GROWING(gs_cpu_device, AT(thread_count, 8) AT(parallel_for, 16))

GROWING(gs_host_options, AT(plugin_folders, 8) AT(plugin_folder_count, 16) AT(flags, 24)
    AT(verbosity, 28) AT(log, 32) AT(log_context, 40))
GROWING(gs_pipeline_request, AT(path, 8) AT(assignments, 16) AT(assignment_count, 24) AT(flags, 32)
    AT(stream, 40))

GROWING(gs_rank_statistics, AT(requests, 8) AT(rows_served, 16) AT(experts_held, 24)
    AT(moe_seconds, 32) AT(expert_seconds, 40))
GROWING(gs_rebalance, AT(after_requests, 8) AT(imbalance_before, 16) AT(imbalance, 24) AT(moves, 32)
    AT(skipped, 40))
GROWING(gs_expert_statistics, AT(transport, 8) AT(layer_count, 16) AT(rounds, 24) AT(ranks, 32)
    AT(rank_count, 40) AT(rebalances, 48) AT(rebalance_count, 56))
GROWING(gs_expert_parallel, AT(create, 8) AT(destroy, 16) AT(rank, 24) AT(rank_count, 32)
    AT(attach, 40) AT(start, 48) AT(meet, 56) AT(gather, 64) AT(fail, 72) AT(statistics, 80)
    AT(arrangement, 88))
GROWING(gs_arrangement, AT(layer_count, 8) AT(place_count, 16) AT(slots_per_place, 24)
    AT(experts, 32) AT(rebalances, 40) AT(moves, 48) AT(before, 56) AT(after, 64)
    AT(longest_pause_seconds, 72) AT(activity, 80) AT(reserved, 84))

FIXED(gs_feature, 24, AT(table, 0) AT(self, 8) AT(major, 16) AT(minor, 20))
GROWING(gs_feature_info, AT(name, 8) AT(plugin, 16) AT(path, 24) AT(major, 32) AT(minor, 36))
GROWING(gs_host, AT(release, 8) AT(executable_path, 16) AT(plugin_folders, 24) AT(log, 32)
    AT(acquire, 40) AT(list_features, 48) AT(check_step, 56) AT(run_step, 64) AT(is_cancelled, 72))

FIXED(gs_route, 8, AT(path, 0) AT(gear, 4))
GROWING(gs_graph_info, AT(signature, 8) AT(gear_shapes, 16) AT(gear_count, 24) AT(has_dynamic, 32)
    AT(reserved, 36) AT(state_count, 40))
GROWING(gs_async_run, AT(inputs, 8) AT(input_count, 16) AT(outputs, 24) AT(context, 40)
    AT(release_inputs, 48) AT(done, 56) AT(memory, 64))
FIXED(gs_miss, 24, AT(shapes, 0) AT(shape_count, 8) AT(count, 16))
FIXED(gs_added_gear, 40, AT(shapes, 0) AT(shape_count, 8) AT(hits, 16) AT(bytes, 24)
    AT(number, 32) AT(reserved, 36))
GROWING(gs_graph_statistics, AT(gear_hits, 8) AT(gear_count, 16) AT(dynamic_runs, 24)
    AT(misses, 32) AT(miss_count, 40) AT(unlisted_misses, 48) AT(gear_totals, 56)
    AT(dynamic_totals, 64) AT(gear_executors, 72) AT(dynamic_executors, 80) AT(added_gears, 88)
    AT(added_gear_count, 96) AT(added_gear_runs, 104) AT(gears_built, 112) AT(gears_dropped, 120)
    AT(is_shifting, 128) AT(reserved, 132))
GROWING(gs_hybrid, AT(create, 8) AT(destroy, 16) AT(add_graph, 24) AT(replace_model, 32)
    AT(build_graph, 40) AT(run_graph, 48) AT(run_graph_async, 56) AT(needs_rebuild, 64)
    AT(get_compiled_flag, 72) AT(set_compiled_flag, 80) AT(remove_graph, 88) AT(finalize, 96)
    AT(graph_info, 104) AT(statistics, 112) AT(describe, 120) AT(trim, 128)
    AT(cache_outcome, 136) AT(weight_size, 144) AT(run_graph_in, 152) AT(add_gear, 160))

GROWING(gs_compile_request, AT(name, 8) AT(gear_shapes, 16) AT(gear_count, 24) AT(flags, 32))
GROWING(gs_executor_statistics, AT(runs, 8) AT(shape_inferences, 16) AT(pool_allocations, 24)
    AT(system_allocations, 32) AT(live_bytes, 40) AT(peak_bytes, 48) AT(cached_bytes, 56)
    AT(weight_bytes, 64) AT(live_bytes_by_usage, 72) AT(peak_bytes_by_usage, 96)
    AT(fixed_device_bytes, 120) AT(fixed_accelerator_bytes, 128))
GROWING(gs_lowering, AT(open_model, 8) AT(close_model, 16) AT(signature, 24) AT(compile, 32)
    AT(destroy_program, 40) AT(describe, 48) AT(load, 56) AT(unload, 64) AT(run, 72)
    AT(statistics, 80) AT(trim, 88) AT(cache_outcome, 96) AT(weight_size, 104) AT(run_in, 112)
    AT(state_count, 120) AT(program_bytes, 128) AT(read_note, 136) AT(write_note, 144))

FIXED(gs_allocator, 24, AT(context, 0) AT(allocate, 8) AT(release, 16))
GROWING(gs_allocators, AT(device, 8) AT(accelerator, 32) AT(host, 56))
FIXED(gs_region, 16, AT(address, 0) AT(bytes, 8))
FIXED(gs_file_content, 24, AT(name, 0) AT(data, 8) AT(bytes, 16))
FIXED(gs_output_buffer, 88, AT(data, 0) AT(bytes, 8) AT(shape, 16))
GROWING(gs_run_memory, AT(outputs, 8) AT(output_count, 16) AT(allocators, 24) AT(is_cancelled, 32)
    AT(cancel_context, 40) AT(flags, 48))

GROWING(gs_model_source, AT(path, 8) AT(observer, 16) AT(kernels, 24) AT(kernel_context, 32)
    AT(content, 40) AT(content_bytes, 48) AT(files, 56) AT(file_count, 64) AT(weights, 72)
    AT(fixed_device_memory, 88) AT(fixed_accelerator_memory, 96) AT(allocators, 104)
    AT(release, 112) AT(release_context, 120) AT(fingerprint, 128))
GROWING(gs_port, AT(name, 8) AT(type, 16) AT(reserved, 20) AT(shape, 24) AT(symbols, 96)
    AT(flags, 160) AT(item_type, 164))
GROWING(gs_signature, AT(name, 8) AT(inputs, 16) AT(input_count, 24) AT(outputs, 32)
    AT(output_count, 40) AT(kv_caches, 48) AT(kv_cache_count, 56) AT(defaults, 64)
    AT(default_count, 72))
FIXED(gs_kv_cache, 16, AT(input, 0) AT(output, 8))
FIXED(gs_item, 80, AT(type, 0) AT(reserved, 4) AT(shape, 8))
FIXED(gs_output_allocator, 16, AT(context, 0) AT(allocate, 8))

FIXED(gs_attribute, 32, AT(name, 0) AT(values, 8) AT(count, 16) AT(kind, 24) AT(reserved, 28))
GROWING(gs_node, AT(inputs, 8) AT(input_count, 16) AT(outputs, 24) AT(output_count, 32)
    AT(attributes, 40) AT(attribute_count, 48) AT(name, 56) AT(domain, 64) AT(op, 72) AT(opset, 80)
    AT(index, 88))

GROWING(gs_operator, AT(domain, 8) AT(op, 16) AT(first_opset, 24) AT(last_opset, 32) AT(flags, 40)
    AT(value_inputs, 48) AT(parameter_bytes, 56) AT(configure, 64) AT(infer, 72))
GROWING(gs_launch, AT(node, 8) AT(parameters, 16) AT(plan, 24) AT(workspace, 32) AT(device, 48)
    AT(stream, 56) AT(observer, 64) AT(context, 72) AT(part, 80) AT(part_count, 88))
GROWING(gs_weight_form, AT(layout, 8) AT(packed_bytes, 72) AT(flags, 80))
GROWING(gs_kernel, AT(backend, 8) AT(domain, 16) AT(op, 24) AT(parameter_bytes, 32) AT(claim, 40)
    AT(describe_weight, 48) AT(pack_weight, 56) AT(plan_bytes, 64) AT(prepare, 72) AT(launch, 80)
    AT(attach, 88) AT(flags, 96))
GROWING(gs_operators, AT(operators, 8) AT(operator_count, 16) AT(kernels, 24) AT(kernel_count, 32)
    AT(registry, 40))

GROWING(gs_expert_layer_info, AT(expert_count, 8) AT(k, 16) AT(row_bytes, 24) AT(expert_bytes, 32)
    AT(layout, 40))
FIXED(gs_expert_choice, 8, AT(expert, 0) AT(weight, 4))
FIXED(gs_expert_task, 24, AT(row, 0) AT(result, 8) AT(expert, 16))
GROWING(gs_experts, AT(open_layer, 8) AT(close_layer, 16) AT(info, 24) AT(hold, 32) AT(drop, 40)
    AT(route, 48) AT(workspace_bytes, 56) AT(run, 64) AT(mix, 72) AT(run_timed, 80)
    AT(packed, 88) AT(adopt, 96))
GROWING(gs_deferred, AT(digest, 8) AT(read, 16))

FIXED(gs_offer, 24, AT(name, 0) AT(interface_id, 8) AT(table, 16))
GROWING(gs_plugin, AT(offers, 8) AT(offer_count, 16) AT(create, 24) AT(destroy, 32))

GROWING(gs_step_call, AT(host, 8) AT(options_json, 16) AT(count, 24) AT(text, 32) AT(integer, 40)
    AT(number, 48) AT(set_text, 56) AT(set_integer, 64) AT(set_number, 72) AT(set_json, 80)
    AT(set_summary, 88) AT(stream, 96))
GROWING(gs_step, AT(run, 8))

FIXED(gs_shape, 72, AT(rank, 0) AT(sizes, 8))
FIXED(gs_memory, 16, AT(handle, 0) AT(offset_bytes, 8))
FIXED(gs_tensor, 96, AT(type, 0) AT(flags, 4) AT(shape, 8) AT(memory, 80))

GROWING(gs_placement, AT(layer_count, 8) AT(rank_count, 16) AT(slots_per_rank, 24) AT(experts, 32)
    AT(shared_rank_count, 40) AT(layer_numbers, 48) AT(total_layer_count, 56))
GROWING(gs_load_shape, AT(stage, 8) AT(columns, 16) AT(flags, 20) AT(layer_count, 24)
    AT(column_count, 32) AT(expert_count, 40) AT(rank_count, 48) AT(shared_rank_count, 56)
    AT(layer_numbers, 64) AT(total_layer_count, 72))
GROWING(gs_load_sink, AT(begin_load, 8) AT(add_window, 16) AT(set_placement, 24) AT(warn, 32)
    AT(progress, 40))
GROWING(gs_load_source, AT(path, 8) AT(head, 16) AT(head_bytes, 24) AT(recorded_under, 32)
    AT(rank_count, 40) AT(expert_count, 48) AT(contents, 56) AT(zero_rows_are_dense, 60)
    AT(field, 64) AT(window_tokens, 72))
GROWING(gs_load_reader, AT(description, 8) AT(recognize, 16) AT(read, 24))

GROWING(gs_layer_problem, AT(expert_count, 8) AT(rank_count, 16) AT(slots_per_rank, 24)
    AT(node_count, 32) AT(group_count, 40) AT(load_count, 48) AT(loads, 56) AT(weights, 64)
    AT(current, 72) AT(max_moves, 80) AT(has_move_budget, 88) AT(effort, 92) AT(seed, 96)
    AT(is_cancelled, 104) AT(cancel_context, 112))
GROWING(gs_placement_policy, AT(plan, 8))

GROWING(gs_expert_loads, AT(load_count, 8) AT(layer_count, 16) AT(expert_count, 24) AT(values, 32)
    AT(weights, 40))
GROWING(gs_placement_score, AT(imbalance, 8) AT(worst_imbalance, 16) AT(worst_layer, 24))
GROWING(gs_plan_request, AT(loads, 8) AT(rank_count, 16) AT(slots_per_rank, 24) AT(node_count, 32)
    AT(group_count, 40) AT(current, 48) AT(max_moves, 56) AT(has_move_budget, 64) AT(effort, 68)
    AT(policy, 72) AT(thread_count, 80))
GROWING(gs_plan_outcome, AT(imbalance, 8) AT(imbalance_before, 16) AT(lower_bound, 24) AT(moves, 32)
    AT(most_moves_in_a_layer, 40) AT(worthwhile, 48) AT(reserved, 52))
FIXED(gs_placement_sink, 16, AT(context, 0) AT(take, 8))
GROWING(gs_planner, AT(plan, 8) AT(score, 16) AT(read_placement, 24))

GROWING(gs_routing, AT(node_index, 8) AT(sequence_length, 16) AT(expert_count, 24) AT(counts, 32))
GROWING(gs_observer, AT(routed, 8) AT(tracer, 16))
FIXED(gs_span, 24, AT(thread, 0) AT(begin_ns, 8) AT(end_ns, 16))
GROWING(gs_site_info, AT(node, 8) AT(backend, 16) AT(variant, 24) AT(stream, 32) AT(part_count, 40))
GROWING(gs_tracer, AT(add_site, 8) AT(kernel_ran, 16) AT(model_ran, 24) AT(experts_ran, 32)
    AT(waited, 40))
GROWING(gs_profiler, AT(create, 8) AT(destroy, 16) AT(observer, 24) AT(mark, 32) AT(export_part, 40)
    AT(add_part, 48) AT(save, 56))
FIXED(gs_feature_record, 256, AT(name, 0) AT(compatibility, 64) AT(version, 80) AT(component, 96)
    AT(component_version, 112) AT(info, 128))
GROWING(gs_optional_feature, AT(name, 8) AT(version, 16))
GROWING(gs_feature_decision, AT(supported, 8) AT(reason, 12) AT(reason_text, 16) AT(info, 24))
GROWING(gs_negotiator, AT(init, 8) AT(is_support_feature, 16) AT(report, 24))
GROWING(gs_load_recorder, AT(create, 8) AT(destroy, 16) AT(observer, 24) AT(end_window, 32)
    AT(save, 40) AT(allow_replacing, 48))

FIXED(gs_bytes, 16, AT(data, 0) AT(size, 8))
FIXED(gs_choice, 8, AT(row, 0) AT(key, 4))
GROWING(gs_dispatch, AT(layer, 8) AT(tag, 16) AT(token_count, 24) AT(width, 32)
    AT(choices_per_token, 40) AT(rows, 48) AT(ranks, 56) AT(keys, 64))
GROWING(gs_message, AT(layer, 8) AT(tag, 16) AT(width, 24) AT(choice_count, 32) AT(choices, 40)
    AT(rows, 48) AT(results, 56))
GROWING(gs_collectives, AT(open, 8) AT(close, 16) AT(abandon, 24) AT(abort, 32) AT(rank, 40)
    AT(rank_count, 48) AT(transport, 56) AT(barrier, 64) AT(all_gather, 72) AT(all_reduce, 80)
    AT(round_capacity, 88) AT(dispatch, 96) AT(combine, 104) AT(progress, 112))
// clang-format on
