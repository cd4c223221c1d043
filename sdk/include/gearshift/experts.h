/* experts.BACKEND: the parts of a backend's mixture-of-experts kernel, for a kernel that decides
 * where each expert runs. Put together in any way, they give the bits of the backend's own kernel.
 *
 * Input 0 of such a node holds a row for each token, and input 1, [tokens, experts], the router's
 * logits. All others are weights, which only the backend understands. A row is row_bytes of host
 * memory, aligned as the elements of input 0 are. */
#ifndef GEARSHIFT_EXPERTS_H
#define GEARSHIFT_EXPERTS_H
#include "gearshift/backend.h"
#include "gearshift/node.h"
GS_EXTERN_C_BEGIN

#define GS_EXPERTS_ID "gearshift.experts/1"

/* This input and all after it are weights: ask for them with GS_WEIGHT_DEFERRED, so that only
 * the experts that are held take memory, or with GS_WEIGHT_ANY_ALIGNMENT. */
#define GS_FIRST_EXPERT_WEIGHT 2

typedef struct gs_expert_layer gs_expert_layer; /* One node's experts. Opaque. */

typedef struct gs_expert_layer_info {
  size_t struct_size;
  size_t expert_count;
  size_t k;            /* The experts that each token chooses. */
  size_t row_bytes;    /* Of a token's row, and of an expert's result for it. */
  size_t expert_bytes; /* The memory that a held expert takes. */
  const char* layout;  /* Names its packed form, which can depend on the processor. */
} gs_expert_layer_info;

typedef struct gs_expert_choice {
  uint32_t expert;
  float weight;
} gs_expert_choice;

/* One row's way through one expert. Tasks may share a row; a result overlaps nothing. */
typedef struct gs_expert_task {
  const void* row;
  void* result;
  size_t expert;
} gs_expert_task;

typedef struct gs_experts {
  size_t struct_size;

  /* Takes the device and node of gs_kernel's attach, and reads no weight yet: the layer holds no
   * expert. UNSUPPORTED, with the reason, for a node that it cannot run. [concurrent] */
  gs_status* (*open_layer)(gs_device* device, const gs_node* node, gs_expert_layer** out);
  /* The only call that may come after the model is gone. [serial] */
  void (*close_layer)(gs_expert_layer* layer);

  /* Valid until close_layer. [concurrent] */
  const gs_expert_layer_info* (*info)(const gs_expert_layer* layer);

  /* Packs the expert from the model's weights, unless it is held already. [serial] */
  gs_status* (*hold)(gs_expert_layer* layer, size_t expert);
  /* Its memory goes to the next one that is held. Ignores one that is not held. [serial] */
  void (*drop)(gs_expert_layer* layer, size_t expert);

  /* Takes the node of a launch. Writes k choices for each token, the best first, and unless
   * out_counts is NULL, how many tokens chose each expert. [concurrent] */
  gs_status* (*route)(const gs_expert_layer* layer, const gs_node* node,
                      gs_expert_choice* out_choices, uint32_t* out_counts);

  /* What run needs for up to task_count tasks, at any alignment. [concurrent] */
  size_t (*workspace_bytes)(const gs_expert_layer* layer, size_t task_count);

  /* Does the tasks, which may come in any order, on the device's threads. It groups them by expert,
   * so one call with many is faster than several. FAILED_PRECONDITION, before any work, if one's
   * expert is not held. Never allocates. [concurrent] */
  gs_status* (*run)(const gs_expert_layer* layer, const gs_expert_task* tasks, size_t task_count,
                    void* workspace);

  /* Writes a row for each token: its k results times their weights, summed in the order of the
   * choices. results[i] belongs to choices[i]. Never allocates. [concurrent] */
  void (*mix)(const gs_expert_layer* layer, const gs_expert_choice* choices,
              const void* const* results, size_t token_count, void* out_rows);

  /* As run, for a profile: it adds each expert's share of the time to expert_ns. [concurrent] */
  gs_status* (*run_timed)(const gs_expert_layer* layer, const gs_expert_task* tasks,
                          size_t task_count, void* workspace, int64_t* expert_ns);

  /* A held expert's expert_bytes, until it is dropped. NULL if it is not held. [concurrent] */
  const void* (*packed)(const gs_expert_layer* layer, size_t expert);
  /* As hold, from a copy of what packed gave for the same node and layout in any process. It reads
   * nothing of the model. [serial] */
  gs_status* (*adopt)(gs_expert_layer* layer, size_t expert, const void* packed);
} gs_experts;

GS_EXTERN_C_END
#endif
