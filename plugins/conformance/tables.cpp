// Every interface's table must be long enough, and have its required members.
#include "gearshift/cpp/abilities.hpp"
#include "gearshift/cpp/architecture/graph.hpp"
#include "suites.hpp"

namespace gs::conformance {
namespace {

template <typename Table>
void HasItsSlots(Subject& subject) {
  RequireStruct(subject.As<Table>().table);
}

void HasWholeOperators(Subject& subject) {
  const gs_operators table = ReadStruct(subject.As<gs_operators>().table);
  Require(table.operators != nullptr || table.operator_count == 0, "its operators are NULL");
  Require(table.kernels != nullptr || table.kernel_count == 0, "its kernels are NULL");
  for (size_t i = 0; i < table.operator_count; ++i) {
    const auto op = WithContext([&] { return ReadStruct(table.operators[i]); }, "operator ", i);
    Require(op.last_opset == 0 || op.first_opset <= op.last_opset, op.op,
            ": its last opset is before its first");
  }
  for (size_t i = 0; i < table.kernel_count; ++i) {
    const auto kernel = WithContext([&] { return ReadStruct(table.kernels[i]); }, "kernel ", i);
    Require(kernel.pack_weight == nullptr || kernel.describe_weight != nullptr, kernel.op,
            ": its pack_weight would never be called, since it has no describe_weight");
  }
}

template <typename Table>
constexpr gs_check SlotsOf(const char* interface_id) {
  return MakeCheck<HasItsSlots<Table>>(interface_id, "slots", GS_CHECK_TABLE);
}

}  // namespace

Suite TableSuite() {
  static constexpr gs_check kChecks[] = {
      SlotsOf<gs_abilities>(GS_ABILITIES_ID),
      SlotsOf<gs_architecture>(GS_ARCHITECTURE_ID),
      SlotsOf<gs_backend>(GS_BACKEND_ID),
      SlotsOf<gs_collectives>(GS_COLLECTIVES_ID),
      SlotsOf<gs_conformance>(GS_CONFORMANCE_ID),
      SlotsOf<gs_expert_parallel>(GS_EXPERT_PARALLEL_ID),
      SlotsOf<gs_experts>(GS_EXPERTS_ID),
      SlotsOf<gs_hybrid>(GS_HYBRID_ID),
      SlotsOf<gs_load_reader>(GS_LOAD_READER_ID),
      SlotsOf<gs_load_recorder>(GS_LOAD_RECORDER_ID),
      SlotsOf<gs_lowering>(GS_LOWERING_ID),
      SlotsOf<gs_negotiator>(GS_NEGOTIATOR_ID),
      SlotsOf<gs_optional_feature>(GS_OPTIONAL_FEATURE_ID),
      SlotsOf<gs_placement_policy>(GS_PLACEMENT_POLICY_ID),
      SlotsOf<gs_planner>(GS_PLANNER_ID),
      SlotsOf<gs_profiler>(GS_PROFILER_ID),
      SlotsOf<gs_step>(GS_STEP_ID),
      MakeCheck<HasWholeOperators>(GS_OPERATORS_ID, "slots", GS_CHECK_TABLE)};
  return kChecks;
}

}  // namespace gs::conformance
