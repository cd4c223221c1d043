/* Observers: how facts that only a kernel knows, such as routing counts, leave a run. */
#ifndef GEARSHIFT_OBSERVER_H
#define GEARSHIFT_OBSERVER_H
#include "gearshift/base.h"
GS_EXTERN_C_BEGIN

#define GS_LOAD_RECORDER_ID "gearshift.load_recorder/1"

/* What one MoE node's router chose in one run. */
typedef struct gs_routing {
  size_t struct_size;
  size_t node_index;      /* gs_node's index, which orders a model's MoE layers. */
  size_t sequence_length; /* Tokens in each sequence; 1 while decoding. */
  size_t expert_count;
  const uint32_t* counts; /* The tokens that chose each expert. */
} gs_routing;

struct gs_tracer; /* See profile.h. */

typedef struct gs_observer gs_observer;
struct gs_observer {
  size_t struct_size;

  /* Called from kernels, so it is quick, and keeps any failure for later. [concurrent] */
  void (*routed)(const gs_observer* observer, const gs_routing* routing);

  /* Optional, and as long-lived. Hears what ran when. */
  const struct gs_tracer* tracer;
};

typedef struct gs_recording gs_recording; /* Opaque; defined by the plugin. */

/* hotspot.recorder: keeps routing counts by layer, stage and time window, for a load store. */
typedef struct gs_load_recorder {
  size_t struct_size;

  /* Refuses at once a store that could not be saved to. label and stage may be NULL or empty;
   * without a stage, sequences of one token are "decode" and others "prefill". [concurrent] */
  gs_status* (*create)(void* self, const char* store_path, const char* label, const char* stage,
                       gs_recording** out);
  /* No model that was given its observer is left. [serial] */
  void (*destroy)(gs_recording* recording);

  /* For gs_model_source. Valid until destroy. [concurrent] */
  const gs_observer* (*observer)(gs_recording* recording);

  /* Later counts go into a new window. A long recording merges neighbours. It fails
   * once it is clear that save would be refused. [concurrent] */
  gs_status* (*end_window)(gs_recording* recording);

  /* Puts the load of each stage that was seen under the label, in one transaction.
   * INVALID_ARGUMENT if no token was routed, or if the label has load for such a stage that this
   * recording did not save. [concurrent] */
  gs_status* (*save)(gs_recording* recording);

  /* Optional. Lets save replace the label's earlier load. [concurrent] */
  void (*allow_replacing)(gs_recording* recording);
} gs_load_recorder;

GS_EXTERN_C_END
#endif
