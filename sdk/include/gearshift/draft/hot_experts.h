/* hot_experts.BACKEND: a checkpoint whose experts are shared between a device and the CPU, and move
 * as the load shifts. This is a draft: any release may change it.
 *
 *   attach; open and build the model; do { run; meet; } while (...); close the model; destroy.
 *
 * The model's option "device_experts" says how many experts of each layer the device holds. Those
 * that "load_store" shows to be the hottest start there, or else the first. Without the option, all
 * start on the CPU, and the hot ones may take half of the memory that is free once it runs. */
#ifndef GEARSHIFT_DRAFT_HOT_EXPERTS_H
#define GEARSHIFT_DRAFT_HOT_EXPERTS_H
#include "gearshift/expert_parallel.h"
GS_EXTERN_C_BEGIN

#define GS_HOT_EXPERTS_ID "gearshift.draft.hot_experts/1"

typedef struct gs_expert_split gs_expert_split; /* Opaque; defined by the plugin. */

typedef struct gs_hot_experts {
  size_t struct_size;

  /* Gives the source a MoE kernel. max_moves is for each layer in one rebalance; SIZE_MAX leaves it
   * at the default, a quarter of its experts. [concurrent] */
  gs_status* (*attach)(gs_model_source* source, size_t max_moves, gs_expert_split** out);
  /* After the model is closed. [serial] */
  void (*destroy)(gs_expert_split* split);

  /* Between runs; flags are GS_MEETING_ ones. It moves one expert at most. If that fails, it warns,
   * and the model runs on as it is. *out lasts until the next call. Its places are the CPU and the
   * device, and in place of an imbalance it has the CPU's share of the load. [serial] */
  gs_status* (*meet)(gs_expert_split* split, uint32_t flags, const gs_arrangement** out);
} gs_hot_experts;

GS_EXTERN_C_END
#endif
