/* Profiles: what ran when. A tracer reaches a model as a member of its observer. */
#ifndef GEARSHIFT_PROFILE_H
#define GEARSHIFT_PROFILE_H
#include "gearshift/node.h"
#include "gearshift/observer.h"
GS_EXTERN_C_BEGIN

#define GS_PROFILER_ID "gearshift.profiler/1"

/* Times are CLOCK_MONOTONIC's. This struct never grows. */
typedef struct gs_span {
  uint64_t thread; /* The one that dispatched the work. It keeps overlapping runs apart. */
  int64_t begin_ns;
  int64_t end_ns;
} gs_span;

/* Where a node's kernel is launched. */
typedef struct gs_site_info {
  size_t struct_size;
  const gs_node* node; /* Its shapes may not be known yet. */
  const char* backend;
  const char* variant;
  size_t stream;     /* Among all of the model's. Stream 0 is the dispatching thread. */
  size_t part_count; /* As in gs_launch. */
} gs_site_info;

typedef struct gs_site gs_site; /* Opaque; it lasts as long as the tracer. */

/* All are [concurrent]. Those that a run calls are quick, and keep any failure for later. */
typedef struct gs_tracer gs_tracer;
struct gs_tracer {
  size_t struct_size;

  /* Before the first launch there. */
  gs_status* (*add_site)(const gs_tracer* tracer, const gs_site_info* info, gs_site** out);

  /* The span is that of the work, not of its queueing. The node has this run's shapes. */
  void (*kernel_ran)(const gs_tracer* tracer, gs_site* site, const gs_node* node,
                     size_t workspace_bytes, gs_span span);

  /* entry is a name such as "gear 0" or "dynamic". */
  void (*model_ran)(const gs_tracer* tracer, const char* entry, const gs_tensor* inputs,
                    size_t input_count, gs_span span);

  /* A MoE node's experts worked, for this rank or for others. expert_ns has each one's share of the
   * span. */
  void (*experts_ran)(const gs_tracer* tracer, size_t node_index, const int64_t* expert_ns,
                      size_t expert_count, gs_span span);

  /* Since 0.3; optional. A backend tells that the span's thread stood waiting for its device. */
  void (*waited)(const gs_tracer* tracer, gs_span span);
};

typedef struct gs_profile gs_profile; /* Opaque; defined by the plugin. */

/* profile.profiler: writes a Chrome trace of one model's runs. */
typedef struct gs_profiler {
  size_t struct_size;

  /* Refuses at once a path that could not be saved to. Routing counts pass on to next, which may be
   * NULL, and otherwise outlives the profile. The options:
   *   attributes, memory  "auto" (the default) records them where the node's backend has agreed to
   *                       ATTR or MemoryAccess, "on" also warns where it has not, "off" never does
   *   max_events          how many are kept (100000); the totals count later ones too
   * [concurrent] */
  gs_status* (*create)(void* self, const char* path, gs_options options, const gs_observer* next,
                       gs_profile** out);
  /* No model that was given its observer is left. [serial] */
  void (*destroy)(gs_profile* profile);

  /* For gs_model_source. Valid until destroy. [concurrent] */
  const gs_observer* (*observer)(gs_profile* profile);

  /* For a job of several ranks. Each calls mark as it leaves one barrier, which aligns the clocks
   * of different machines. At the end the others export their parts, as bytes for this release
   * alone, and rank 0 adds them. [concurrent] */
  void (*mark)(gs_profile* profile);
  gs_status* (*export_part)(gs_profile* profile, gs_text_sink out);
  gs_status* (*add_part)(gs_profile* profile, size_t rank, const void* part, size_t bytes);

  /* Replaces the file with all that is known so far. summary gets a JSON object: runs, run_ms,
   * waits, wait_ms, events, dropped_events, features, and operators, the costliest first.
   * [concurrent] */
  gs_status* (*save)(gs_profile* profile, gs_text_sink summary);
} gs_profiler;

GS_EXTERN_C_END
#endif
