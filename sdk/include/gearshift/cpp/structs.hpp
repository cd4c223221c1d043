// Structs that open with struct_size, from a peer that may be older or newer than we are.
//
//   RequireStruct(theirs)       throws unless it is long enough and has its required members
//   ReadStruct(theirs)          the same, and then a copy in which what the peer lacks is zero
//   KnownPart(*theirs)          that copy without the check
//   WriteStruct(ours, theirs)   fills in as much of an output as the peer has
//
// Never copy such a struct with =, which moves our size and not the peer's.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <initializer_list>
#include <string_view>

#include "gearshift/collectives.h"
#include "gearshift/conformance.h"
#include "gearshift/cpp/error.hpp"
#include "gearshift/embed.h"
#include "gearshift/expert_parallel.h"
#include "gearshift/experts.h"
#include "gearshift/feature.h"
#include "gearshift/hybrid.h"
#include "gearshift/operator.h"
#include "gearshift/planner.h"
#include "gearshift/plugin.h"
#include "gearshift/profile.h"
#include "gearshift/step.h"

namespace gs {

// What a receiver demands of a struct. An interface of your own gets one with GS_CONTRACT.
template <typename Struct>
struct Contract;

template <typename Struct>
concept HasContract = requires { Contract<Struct>::kName; };

namespace internal {

// names has one for each member, separated by ", ". Empty if all are set.
inline std::string_view FirstUnset(std::string_view names, std::initializer_list<bool> are_set) {
  for (const bool is_set : are_set) {
    if (!is_set) return names.substr(0, names.find(','));
    names.remove_prefix(names.find(' ') + 1);
  }
  return {};
}

template <typename... Pointers>
std::string_view FirstNull(std::string_view names, Pointers... members) {
  return FirstUnset(names, {(members != nullptr)...});
}

}  // namespace internal

// The struct must reach its member `last`, and the members named after that must not be NULL.
// Use it in the namespace gs.
#define GS_CONTRACT(type, last, ...)                                       \
  template <>                                                              \
  struct Contract<type> : type {                                           \
    static constexpr const char* kName = #type;                            \
    static constexpr const char* kLast = #last;                            \
    static constexpr size_t kLastOffset = offsetof(type, last);            \
    std::string_view FirstNull() const {                                   \
      return internal::FirstNull(#__VA_ARGS__ __VA_OPT__(, ) __VA_ARGS__); \
    }                                                                      \
  }

// These lines are part of the ABI. None may ever ask for more, so appended members stay out.
// Structs that only Gearshift fills in, and that are read where they lie, need none.
GS_CONTRACT(gs_allocators, host);
GS_CONTRACT(gs_async_run, done, done);
GS_CONTRACT(gs_backend, synchronize_event, open, close, allocate, release, create_stream,
            destroy_stream, synchronize, upload, download, max_streams, enqueue, create_event,
            destroy_event, record_event, wait_event, synchronize_event);
GS_CONTRACT(gs_check, run, interface_id, name, run);
GS_CONTRACT(gs_collectives, progress, open, close, abandon, abort, rank, rank_count, transport,
            barrier, all_gather, all_reduce, round_capacity, dispatch, combine, progress);
GS_CONTRACT(gs_compile_request, gear_count);
GS_CONTRACT(gs_conformance, check_count, checks);
GS_CONTRACT(gs_dispatch, keys);
GS_CONTRACT(gs_expert_layer_info, expert_bytes);
GS_CONTRACT(gs_expert_loads, weights, values);
GS_CONTRACT(gs_expert_parallel, statistics, create, destroy, rank, rank_count, attach, start, meet,
            gather, fail, statistics);
GS_CONTRACT(gs_experts, run_timed, open_layer, close_layer, info, hold, drop, route,
            workspace_bytes, run, mix, run_timed);
GS_CONTRACT(gs_feature_decision, info);
GS_CONTRACT(gs_host_options, plugin_folder_count);
GS_CONTRACT(gs_hybrid, run_graph_in, create, destroy, add_graph, replace_model, build_graph,
            run_graph, run_graph_async, needs_rebuild, get_compiled_flag, set_compiled_flag,
            remove_graph, finalize, graph_info, statistics, describe, trim, cache_outcome,
            weight_size, run_graph_in);
GS_CONTRACT(gs_kernel, launch, backend, domain, op, launch);
GS_CONTRACT(gs_layer_problem, cancel_context, loads);
GS_CONTRACT(gs_load_reader, read, description, recognize, read);
GS_CONTRACT(gs_load_recorder, save, create, destroy, observer, end_window, save);
GS_CONTRACT(gs_load_shape, total_layer_count);
GS_CONTRACT(gs_lowering, run_in, open_model, close_model, signature, compile, destroy_program,
            describe, load, unload, run, statistics, trim, cache_outcome, weight_size, run_in);
GS_CONTRACT(gs_model_source, kernel_context);
GS_CONTRACT(gs_negotiator, report, init, is_support_feature, report);
GS_CONTRACT(gs_observer, routed, routed);
GS_CONTRACT(gs_operator, infer, domain, op, infer);
GS_CONTRACT(gs_operators, kernel_count);
GS_CONTRACT(gs_optional_feature, version, name);
GS_CONTRACT(gs_pipeline_request, flags, path);
GS_CONTRACT(gs_placement, total_layer_count, experts);
GS_CONTRACT(gs_placement_policy, plan, plan);
GS_CONTRACT(gs_placement_score, worst_layer);
GS_CONTRACT(gs_plan_outcome, worthwhile);
GS_CONTRACT(gs_plan_request, thread_count, loads);
GS_CONTRACT(gs_planner, read_placement, plan, score, read_placement);
GS_CONTRACT(gs_plugin, destroy);
GS_CONTRACT(gs_profiler, save, create, destroy, observer, mark, export_part, add_part, save);
GS_CONTRACT(gs_run_memory, allocators);
GS_CONTRACT(gs_step, run, run);
GS_CONTRACT(gs_tracer, experts_ran, add_site, kernel_ran, model_ran, experts_ran);

template <typename Struct>
Struct KnownPart(const Struct& theirs) noexcept {
  Struct ours{};
  std::memcpy(&ours, &theirs, std::min(theirs.struct_size, sizeof(Struct)));
  ours.struct_size = sizeof(Struct);
  return ours;
}

template <HasContract Struct>
Struct ReadStruct(const Struct* theirs) {
  using Terms = Contract<Struct>;
  Require(theirs != nullptr, "the ", Terms::kName, " is NULL");
  const size_t bytes = theirs->struct_size;
  Require(bytes > Terms::kLastOffset, Terms::kName, " is too short: its struct_size of ", bytes,
          " does not reach ", Terms::kLast);
  Require(bytes % alignof(Struct) == 0, Terms::kName, " cannot have a struct_size of ", bytes);
  const Struct ours = KnownPart(*theirs);
  const std::string_view missing = Terms{ours}.FirstNull();
  Require(missing.empty(), Terms::kName, '.', missing, " is NULL");
  return ours;
}

template <HasContract Struct>
void RequireStruct(const Struct* theirs) {
  ReadStruct(theirs);
}

template <typename Struct>
void WriteStruct(Struct ours, Struct* theirs) noexcept {
  ours.struct_size = theirs->struct_size;
  std::memcpy(theirs, &ours, std::min(ours.struct_size, sizeof(Struct)));
}

}  // namespace gs
