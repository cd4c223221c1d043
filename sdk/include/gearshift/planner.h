/* Plans and scores placements of experts, for all the MoE layers of a model. The feature is
 * hotspot.planner. placement_policy.h defines imbalance and moves, and states what a plan obeys. */
#ifndef GEARSHIFT_PLANNER_H
#define GEARSHIFT_PLANNER_H
#include "gearshift/expert_load.h"
#include "gearshift/placement_policy.h"
GS_EXTERN_C_BEGIN

#define GS_PLANNER_ID "gearshift.planner/1"

/* One or more workloads or windows. Values are finite, not negative, and not all zero. */
typedef struct gs_expert_loads {
  size_t struct_size;
  size_t load_count;
  size_t layer_count;
  size_t expert_count;
  const double* values;  /* At [(load * layer_count + layer) * expert_count + expert]. */
  const double* weights; /* One for each load, or NULL if they count equally. */
} gs_expert_loads;

/* A layer's imbalance is the weighted mean over the loads that reach it. Layers that no load
 * reaches are left out. The caller sets struct_size. */
typedef struct gs_placement_score {
  size_t struct_size;
  double imbalance; /* The mean over layers. */
  double worst_imbalance;
  size_t worst_layer;
} gs_placement_score;

typedef struct gs_plan_request {
  size_t struct_size;
  const gs_expert_loads* loads;
  size_t rank_count;
  size_t slots_per_rank;

  /* 0 means 1. With one group the plan is flat, and the nodes matter only to the dispatch. So it is
   * if the nodes do not divide the groups, and then a warning is logged. */
  size_t node_count;
  size_t group_count;

  /* The starting point; NULL puts expert (slot modulo expert_count) in each slot. An expert that
   * stays on its rank keeps its slot, and from a placement that is given, one moves only where
   * that pays. */
  const gs_placement* current;
  size_t max_moves; /* In each layer; only if has_move_budget. */
  uint32_t has_move_budget;

  gs_plan_effort effort;
  const char* policy;  /* NAME of the feature placement_policy.NAME; NULL means "search". */
  size_t thread_count; /* 0 means the CPUs that the process may use. The plan is the same. */

  gs_dispatch_rule dispatch; /* Since 0.4. */

  /* Since 0.4. The loads are windows of time, oldest first, and without weights they count by their
   * totals. If there are several, a trial plan is made without the last quarter and scored on it.
   * Whole numbers are then counts of tokens, whose size tells how much of their spread is chance.
   */
  uint32_t loads_are_windows;
} gs_plan_request;

/* Since 0.4. */
typedef int32_t gs_plan_verdict;
enum {
  GS_VERDICT_WORTHWHILE = 1,
  GS_VERDICT_SMALL_GAIN = 2, /* On these loads, or on those held out. */
  GS_VERDICT_CHANCE = 3      /* So few tokens or windows could show such a gain by chance. */
};

/* The caller sets struct_size. */
typedef struct gs_plan_outcome {
  size_t struct_size;
  double imbalance;
  double imbalance_before;
  double lower_bound; /* No plan of this shape has a lower imbalance. */
  size_t moves;       /* In all layers together. */
  size_t most_moves_in_a_layer;
  uint32_t worthwhile; /* Whether the gain is real, and large enough to act on. */
  uint32_t reserved;

  /* Since 0.4. */
  gs_plan_verdict verdict;
  uint32_t has_held_out; /* Whether there was a trial. These are its figures. */
  double held_out_imbalance;
  double held_out_imbalance_before;
} gs_plan_outcome;

/* Receives a placement, which is borrowed for the call. A failure is passed on. */
typedef struct gs_placement_sink {
  void* context;
  gs_status* (*take)(void* context, const gs_placement* placement);
} gs_placement_sink;

typedef struct gs_planner {
  size_t struct_size;

  /* Fills out_experts, which is laid out like gs_placement's experts. INVALID_ARGUMENT names the
   * numbers of a request that no plan can meet. out_outcome may be NULL. [concurrent] */
  gs_status* (*plan)(void* self, const gs_plan_request* request, int32_t* out_experts,
                     gs_plan_outcome* out_outcome);

  /* Under GS_DISPATCH_EVEN. The placement must hold each expert in each layer, and may hold one
   * twice on a rank. Unless it is NULL, out_rank_loads gets
   * [(load * layer_count + layer) * rank_count + rank]. [concurrent] */
  gs_status* (*score)(void* self, const gs_expert_loads* loads, const gs_placement* placement,
                      gs_placement_score* out_score, double* out_rank_loads);

  /* Reads a placement file of MindIE, vLLM-Ascend, SGLang or TensorRT-LLM, and fits it to a model:
   * rows of dense layers are dropped. Of model, layer_count and expert_count are required, and the
   * layer numbers help. rank_count is needed for the last two formats, which do not tell it; 0 is
   * unknown. INVALID_ARGUMENT says why a placement does not fit. [concurrent] */
  gs_status* (*read_placement)(void* self, const char* path, const gs_load_shape* model,
                               gs_placement_sink sink);
} gs_planner;

GS_EXTERN_C_END
#endif
