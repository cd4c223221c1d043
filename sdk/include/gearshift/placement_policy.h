/* A placement policy decides which experts each rank holds in one MoE layer. The planner checks
 * the problem first and the plan afterwards, and chooses the slots within each rank. It keeps the
 * policy's ranks, unless the user asks to have them renumbered.
 *
 * A dispatch rule splits an expert's load among its replicas. The imbalance under one load is the
 * highest rank load over the mean. A move is a pair of a rank and an expert that the current
 * placement lacks. */
#ifndef GEARSHIFT_PLACEMENT_POLICY_H
#define GEARSHIFT_PLACEMENT_POLICY_H
#include "gearshift/base.h"
GS_EXTERN_C_BEGIN

#define GS_PLACEMENT_POLICY_ID "gearshift.placement_policy/1"

typedef int32_t gs_plan_effort;
enum { GS_EFFORT_QUICK = 0, GS_EFFORT_FULL = 1 };

/* Since 0.4. Which replica a rank sends its tokens to. All ranks are taken to send alike, and an
 * expert's replicas are in the order of their slots. */
typedef int32_t gs_dispatch_rule;
enum {
  GS_DISPATCH_EVEN = 0,   /* Each in turn. */
  GS_DISPATCH_MODULO = 1, /* Number (rank modulo replicas). */
  /* Its own; else the first on its node, unless that node has them all; else each in turn. */
  GS_DISPATCH_NEAREST = 2
};

/* A plan holds every expert at least once, and none twice on a rank. Experts form group_count equal
 * consecutive groups, and ranks node_count equal consecutive nodes. Each node holds the same number
 * of whole groups, with all their replicas. Such a plan exists: a node's experts are at least
 * slots_per_rank, and at most its slots. */
typedef struct gs_layer_problem {
  size_t struct_size;
  size_t expert_count;
  size_t rank_count;
  size_t slots_per_rank;
  size_t node_count; /* 1 node and 1 group is a flat plan. */
  size_t group_count;

  /* Workloads or windows, at least one. The aim is the least imbalance on later loads like these.
   * A load that is all zeros, or has no weight, is left out. Values are finite and not negative. */
  size_t load_count;
  const double* loads;   /* At [load * expert_count + expert]. */
  const double* weights; /* One for each load, or NULL if they count equally. */

  /* Optional, laid out like the plan. Its ids are below expert_count, but it may break the rules
   * above; the moves that mend it count. */
  const int32_t* current;
  size_t max_moves;         /* Only if has_move_budget. */
  uint32_t has_move_budget; /* Needs current. */

  gs_plan_effort effort;
  uint64_t seed;

  /* Optional. Non-zero once the user has asked to stop; plan then returns CANCELLED.
   * [concurrent] */
  int32_t (*is_cancelled)(void* context);
  void* cancel_context;

  /* Since 0.4. The plan is scored under this rule, with the ranks on this many equal consecutive
   * nodes. 0 nodes means 1, and a node_count above 1 is the same number. */
  size_t dispatch_node_count;
  gs_dispatch_rule dispatch;

  uint32_t
      current_is_in_use; /* Since 0.4. So each move costs something, with or without a budget. */
  uint32_t allows_duplicates; /* Since 0.4. Only for a policy that is_reference. */
  uint32_t reserved;
} gs_layer_problem;

typedef struct gs_placement_policy {
  size_t struct_size;

  /* Fills out_experts[rank * slots_per_rank + slot]. The same problem always gives the same plan.
   * INVALID_ARGUMENT if the budget is too small to mend the current placement. [concurrent] */
  gs_status* (*plan)(void* self, const gs_layer_problem* problem, int32_t* out_experts);

  /* Since 0.4. It reproduces another system's method, for comparison. Its plan is taken even where
   * the current placement is better, and holds an expert twice on a rank if the problem allows. */
  uint32_t is_reference;
  uint32_t reserved;
} gs_placement_policy;

GS_EXTERN_C_END
#endif
