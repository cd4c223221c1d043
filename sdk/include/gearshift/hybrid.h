/* hybrid.manager: graphs that run on a static gear when their inputs fit one, and on a dynamic
 * graph otherwise. `gearshift plugins options` lists the options.
 *
 * Every function is [concurrent] unless tagged. An unknown id is NOT_FOUND unless stated.
 *
 * A manager works on in the child of a fork. The fork waits for models that are being opened or
 * built, and not for runs: those that were under way or queued belong to the parent alone. */
#ifndef GEARSHIFT_HYBRID_H
#define GEARSHIFT_HYBRID_H
#include "gearshift/lowering.h"
GS_EXTERN_C_BEGIN

#define GS_HYBRID_ID "gearshift.hybrid/1"

typedef struct gs_manager gs_manager; /* Opaque; defined by the plugin. */
typedef uint64_t gs_graph_id;         /* Chosen by the caller. */

typedef int32_t gs_path;
enum { GS_PATH_GEAR = 1, GS_PATH_DYNAMIC = 2 };

/* Where a run went. Never grows. */
typedef struct gs_route {
  gs_path path;
  int32_t gear; /* Counted from 0 in the options' order; -1 on the dynamic path. */
} gs_route;

typedef struct gs_graph_info {
  size_t struct_size;
  const gs_signature* signature;
  const gs_shape* gear_shapes; /* Gear g's input i is at [g * input count + i]. */
  size_t gear_count;
  int32_t has_dynamic; /* Zero if the graph has gears and no fallback. */
  uint32_t reserved;
  /* Since 0.2. How many states the model declares; see draft/state.h. If it has any, its runs go
   * one at a time, in the order of their acceptance. A callback's synchronous run that would wait
   * for an asynchronous one is then FAILED_PRECONDITION, since both may need one worker. */
  size_t state_count;
} gs_graph_info;

typedef struct gs_async_run {
  size_t struct_size;
  /* The array is copied. The memory that it describes is the manager's until release_inputs. */
  const gs_tensor* inputs;
  size_t input_count;
  /* Optional. With no allocate function, the outputs last only until done returns. */
  gs_output_allocator outputs;

  /* Both are called once, in this order, on a worker thread with no lock held. The first is
   * optional. done owns status, and gets no outputs after a failure. */
  void* context;
  void (*release_inputs)(void* context);
  void (*done)(void* context, gs_status* status, gs_route route, const gs_tensor* outputs,
               size_t output_count);

  /* Optional. It, and all that it points to, is the manager's until done is called. */
  const gs_run_memory* memory;
} gs_async_run;

/* Input shapes that fitted no gear. Never grows. */
typedef struct gs_miss {
  const gs_shape* shapes; /* One for each input. */
  size_t shape_count;
  uint64_t count;
} gs_miss;

/* A gear from add_gear, or from the option "auto_gears". Never grows. */
typedef struct gs_added_gear {
  const gs_shape* shapes; /* One for each input. */
  size_t shape_count;
  uint64_t hits;
  uint64_t bytes; /* An estimate, without the weights that it shares. */
  int32_t number; /* As in gs_route. */
  uint32_t reserved;
} gs_added_gear;

/* Runs are counted when they are routed, since the graph was added or its model replaced. */
typedef struct gs_graph_statistics {
  size_t struct_size;
  const uint64_t* gear_hits;
  size_t gear_count;
  uint64_t dynamic_runs;
  const gs_miss* misses; /* The first 64 distinct ones, the commonest first. */
  size_t miss_count;
  uint64_t unlisted_misses; /* Runs that missed with other shapes than those. */

  /* Sums over the current build's executors, except that weight and fixed bytes count once. One
   * that is in the middle of a run counts as it was last seen. */
  const gs_executor_statistics* gear_totals;
  const gs_executor_statistics* dynamic_totals;
  size_t gear_executors;
  size_t dynamic_executors;

  /* Since 0.4. */
  const gs_added_gear* added_gears; /* Those that it has now, by their numbers. */
  size_t added_gear_count;
  uint64_t added_gear_runs; /* Also on those that are gone. */
  /* What "auto_gears" has done since the last build, and whether it is at work now. */
  uint64_t gears_built;
  uint64_t gears_dropped;
  int32_t is_shifting;
  uint32_t reserved;
} gs_graph_statistics;

typedef struct gs_hybrid {
  size_t struct_size;

  /* Reads the options "workers" and "queue_length": how many asynchronous runs may be under way at
   * once, and how many may wait behind them. */
  gs_status* (*create)(void* self, gs_options options, gs_manager** out);
  /* Finalizes first. Accepts NULL. Not from a callback. [serial] */
  void (*destroy)(gs_manager* manager);

  /* Opens the model and checks the options against it; a failure leaves nothing behind. Gears come
   * from "gears" ("batch=1,sequence=16;batch=8,sequence=128") or from the "ge." options, and
   * have the fallback unless "ge.compileHybridMode" is "0". Lowering's options, such as "threads",
   * go on to it; one that no manifest declares is refused. ALREADY_EXISTS for a live id. */
  gs_status* (*add_graph)(gs_manager* manager, gs_graph_id id, const gs_model_source* source,
                          gs_options options);

  /* Swaps in another model, such as one with new weights, under the same options. The graph then
   * needs a rebuild; accepted runs finish on the old model. A failure changes nothing. */
  gs_status* (*replace_model)(gs_manager* manager, gs_graph_id id, const gs_model_source* source);

  /* Builds the gear graph and the dynamic graph in parallel, and publishes both or neither. Does
   * nothing if they are up to date; concurrent calls share one build. Samples are optional: they
   * are checked against the model, and specialise nothing. */
  gs_status* (*build_graph)(gs_manager* manager, gs_graph_id id, const gs_tensor* samples,
                            size_t sample_count);

  /* Runs on the calling thread. inputs are tensors in the signature's order, in host memory unless
   * the option "device_inputs" names them. out_route may be NULL; it is set once the run is routed,
   * even if it then fails. FAILED_PRECONDITION while a rebuild is needed. */
  gs_status* (*run_graph)(gs_manager* manager, gs_graph_id id, const gs_tensor* inputs,
                          size_t input_count, gs_output_allocator outputs, gs_route* out_route);

  /* Routes the run and queues it. While the queue is full it waits, unless a callback is calling.
   * After a refusal no callback fires, and the inputs are still the caller's. */
  gs_status* (*run_graph_async)(gs_manager* manager, gs_graph_id id, const gs_async_run* run);

  /* Non-zero if either graph is unbuilt or out of date, and for an unknown id. */
  int32_t (*needs_rebuild)(gs_manager* manager, gs_graph_id id);

  /* One flag covers both graphs. Clearing it forces the next build; setting it without valid builds
   * is FAILED_PRECONDITION. */
  gs_status* (*get_compiled_flag)(gs_manager* manager, gs_graph_id id, int32_t* out);
  gs_status* (*set_compiled_flag)(gs_manager* manager, gs_graph_id id, int32_t flag);

  /* Frees the id at once, and the graph when its accepted runs and builds have finished. It does
   * not wait for them, so a callback may call it. */
  gs_status* (*remove_graph)(gs_manager* manager, gs_graph_id id);

  /* Removes every graph and waits for outstanding work, so from a callback it is
   * FAILED_PRECONDITION, as later adds, builds and runs are. Repeatable. */
  gs_status* (*finalize)(gs_manager* manager);

  /* Needs no build. *out is valid until the graph is removed or its model replaced. */
  gs_status* (*graph_info)(gs_manager* manager, gs_graph_id id, const gs_graph_info** out);

  /* Calls receive once, before it returns and with no lock held. */
  gs_status* (*statistics)(gs_manager* manager, gs_graph_id id,
                           void (*receive)(void* context, const gs_graph_statistics* statistics),
                           void* context);

  /* Writes lowering's description of the gear graph or of the dynamic graph. NOT_FOUND if there is
   * no such path, FAILED_PRECONDITION while a rebuild is needed. */
  gs_status* (*describe)(gs_manager* manager, gs_graph_id id, gs_path path, gs_text_sink out);

  /* Gives the memory that is cached by the graph's idle executors back to the system, now. Large
   * amounts go back by themselves once runs have stopped needing them. */
  gs_status* (*trim)(gs_manager* manager, gs_graph_id id);

  /* A hit only if every graph came from the compile cache. This and weight_size are
   * FAILED_PRECONDITION while a rebuild is needed. */
  gs_status* (*cache_outcome)(gs_manager* manager, gs_graph_id id, gs_cache_outcome* out);

  /* The size of a weight buffer that would do for this model under these options. */
  gs_status* (*weight_size)(gs_manager* manager, gs_graph_id id, size_t* out_bytes);

  /* As run_graph, in the caller's memory or with a way to cancel it. With output buffers, outputs
   * may be left zero. */
  gs_status* (*run_graph_in)(gs_manager* manager, gs_graph_id id, const gs_tensor* inputs,
                             size_t input_count, gs_output_allocator outputs,
                             const gs_run_memory* memory, gs_route* out_route);

  /* Since 0.3; test with GS_HAS. Gives a built graph a gear for the shapes of these inputs, unless
   * it has one. It is compiled on the calling thread while runs go on, and shares the weights and
   * the state. Such gears are numbered after those of the options, and neither graph_info nor
   * gear_hits lists them. The 16 that were last used are kept, until the next build. IO_ERROR if
   * the model's files have been written to. A failure changes nothing. The option "auto_gears"
   * adds gears likewise, in the background and beside these 16. */
  gs_status* (*add_gear)(gs_manager* manager, gs_graph_id id, const gs_tensor* inputs,
                         size_t input_count);
} gs_hybrid;

GS_EXTERN_C_END
#endif
