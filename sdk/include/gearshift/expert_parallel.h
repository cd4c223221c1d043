/* distributed.expert_parallel: one model on several processes, each of which holds only some of
 * the experts of its MoE nodes. Outputs are those of one process, bit for bit. Every rank does:
 *
 *   create; attach; open and build the model; start;
 *   do { run a request, if it has one; meet; } while (any rank has more);
 *   close the model; destroy.
 *
 * A collective call is made by every rank, in the same order. A process has one started group at a
 * time, and any number one after another. If a rank stays silent past the deadline, the run or call
 * that waits for it fails, as all later ones do, and the job ends with a non-zero status.
 * A group serves one run at a time: its MoE nodes, and its functions, wait for each other. */
#ifndef GEARSHIFT_EXPERT_PARALLEL_H
#define GEARSHIFT_EXPERT_PARALLEL_H
#include "gearshift/model.h"
GS_EXTERN_C_BEGIN

#define GS_EXPERT_PARALLEL_ID "gearshift.expert_parallel/1"

typedef struct gs_expert_group gs_expert_group; /* Opaque; defined by the plugin. */

/* What a rank brings to a meeting. */
enum {
  GS_MEETING_RAN_REQUEST = 1, /* It has finished a request since the last meeting. */
  GS_MEETING_HAS_MORE = 2     /* It will run another. */
};

/* Totals since start. */
typedef struct gs_rank_statistics {
  size_t struct_size;
  uint64_t requests;
  uint64_t rows_served;  /* Pairs of a token, of any rank, and an expert that ran here. */
  uint64_t experts_held; /* Now, in all layers together. */
  double moe_seconds;    /* In its own requests' MoE nodes, waiting included. */
  double expert_seconds; /* Computing the rows that it served. */
} gs_rank_statistics;

/* One look at the recent load. placement_policy.h defines imbalance and moves. */
typedef struct gs_rebalance {
  size_t struct_size;
  uint64_t after_requests; /* Of all ranks together. */
  double imbalance_before;
  double imbalance;    /* The plan's, also if it was skipped. */
  uint64_t moves;      /* Made, in all layers together. */
  const char* skipped; /* Why nothing moved, or NULL. */
} gs_rebalance;

/* The ranks' figures are those of the last meeting, and the same on every rank. */
typedef struct gs_expert_statistics {
  size_t struct_size;
  const char* transport; /* As collectives.h names it. */
  size_t layer_count;    /* MoE nodes. */
  uint64_t rounds;       /* Each is one dispatch and one combine. */
  const gs_rank_statistics* const* ranks;
  size_t rank_count;
  const gs_rebalance* const* rebalances; /* The latest 1024, the oldest first. */
  size_t rebalance_count;
} gs_expert_statistics;

/* Since 0.4, as is the next. While it is not settled, meetings have work even without requests. */
typedef int32_t gs_expert_activity;
enum { GS_EXPERTS_SETTLED = 0, GS_EXPERTS_PLANNING = 1, GS_EXPERTS_MOVING = 2 };

/* Where the experts lie, as of the last rebalance that has made all its moves. */
typedef struct gs_arrangement {
  size_t struct_size;
  size_t layer_count;
  size_t place_count; /* Such as ranks. */
  size_t slots_per_place;
  const int32_t* experts; /* At [(layer * place_count + place) * slots_per_place + slot]; or -1. */

  uint64_t rebalances; /* How many there have been. The next four are of the last. */
  uint64_t moves;
  double before; /* The imbalance, on load that the plan had not seen if there was any. */
  double after;
  double longest_pause_seconds;

  gs_expert_activity activity; /* Now. Only rank 0 knows of planning. */
  uint32_t reserved;
} gs_arrangement;

typedef struct gs_expert_parallel {
  size_t struct_size;

  /* Joins the job that mpirun started, or is its only rank. UNSUPPORTED in a build without MPI.
   * Collective. It takes the options of collectives.h, such as deadline, and these:
   *   placement        a file that hotspot.planner reads; default: contiguous experts
   *   rebalance_every  requests of all ranks between two plans; default: never
   *   auto_rebalance   instead: plan in the background, and move a little at each meeting
   *   max_moves        for each layer in one rebalance; default: a quarter of its slots, and at
   *                    least as many as there are ranks
   * [control] */
  gs_status* (*create)(void* self, gs_options options, gs_expert_group** out);
  /* After the model is closed. Accepts NULL. Collective. [serial] */
  void (*destroy)(gs_expert_group* group);

  /* [concurrent] */
  size_t (*rank)(const gs_expert_group* group);
  size_t (*rank_count)(const gs_expert_group* group);

  /* Once. Gives the source, whose path and observer are set, this group's MoE kernel, and asks
   * for its fingerprint. Open the model from that source. The observer passes to the group:
   * rank 0's hears the routing of all ranks during each meeting, and the
   * others hear none. Each rank's tracer hears of that rank's work. [serial] */
  gs_status* (*attach)(gs_expert_group* group, gs_model_source* source);

  /* After the build and before the first run: packs this rank's experts. If the ranks differ in
   * their models' content, placements or options, or the placement does not fit, it fails on every
   * rank with the same status. So it does if any rank passes a failure of its own, such as that of
   * its build; otherwise failure is NULL. A model without an MoE node runs whole on every rank,
   * with a warning. Collective. [serial] */
  gs_status* (*start)(gs_expert_group* group, const gs_status* failure);

  /* Serves the other ranks' tokens until all ranks are here, and then rebalances if that is due.
   * A rank comes after each request, also one that failed, or at once if it has none. flags are
   * GS_MEETING_ ones. out_any_has_more may be NULL. Collective. [concurrent] */
  gs_status* (*meet)(gs_expert_group* group, uint32_t flags, int32_t* out_any_has_more);

  /* On every rank, calls receive with each rank's text, in the order of the ranks; receive makes no
   * call on the group. It serves no tokens, so no rank may be running a request. Collective.
   * [concurrent] */
  gs_status* (*gather)(gs_expert_group* group, const char* text, size_t bytes,
                       void (*receive)(void* context, size_t rank, const char* text, size_t bytes),
                       void* context);

  /* For a failure of this rank alone. Logs the message and ends every process of the job with
   * exit_status, which is not 0. Never returns. [concurrent] */
  void (*fail)(gs_expert_group* group, int32_t exit_status, const char* message);

  /* Calls receive once, before it returns. receive makes no call on the group. [concurrent] */
  gs_status* (*statistics)(gs_expert_group* group,
                           void (*receive)(void* context, const gs_expert_statistics* statistics),
                           void* context);

  /* Since 0.4. After start. Valid, and unchanged, until the next meeting. [serial] */
  const gs_arrangement* (*arrangement)(const gs_expert_group* group);
} gs_expert_parallel;

GS_EXTERN_C_END
#endif
